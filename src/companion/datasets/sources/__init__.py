"""One file a source, with its entries and its recipes."""
