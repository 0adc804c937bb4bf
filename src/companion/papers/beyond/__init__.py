"""Our own studies, on questions that the two papers leave open."""
