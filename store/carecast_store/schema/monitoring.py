"""Tables of summaries that are worked out in the background."""
