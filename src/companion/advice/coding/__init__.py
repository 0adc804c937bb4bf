"""From a reader's columns to a label, attributes, patients and splits."""
