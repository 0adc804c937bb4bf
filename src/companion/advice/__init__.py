"""Advice on, and audits of, the reader's own tables. Nothing here imports torch."""
