"""Cells, groupings, divergences and causal graphs: everything that needs no training."""
