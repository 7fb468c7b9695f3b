"""Watching a deployed model, and planning from its risks."""
