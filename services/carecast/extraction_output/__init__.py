"""The forms in which `carecast extract` and `check-extraction` write their results."""
