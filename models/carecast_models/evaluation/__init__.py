"""Measures of a risk model, computed from outcomes and risks alone."""
