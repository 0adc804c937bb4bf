"""A saved model: its folder, and its scores for new rows."""
