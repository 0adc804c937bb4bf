"""Run specifications, the store that answers them, and the scheduler that trains what it lacks."""
