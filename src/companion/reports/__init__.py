"""Results on the reader's own data, laid out for people: in a terminal, or as one self-contained page."""
