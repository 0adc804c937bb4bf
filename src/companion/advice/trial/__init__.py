"""The sweep on a reader's table, which tries the advice."""
