"""`audit`: a model's gaps between groups, from its held-out scores."""
