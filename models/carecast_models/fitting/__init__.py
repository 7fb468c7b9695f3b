"""From predictors and outcomes to a fitted risk model."""
