"""`advise`: which grouping, if any, before training."""
