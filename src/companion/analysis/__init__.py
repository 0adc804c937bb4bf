"""Metrics, intervals and tests, from stored scores."""
