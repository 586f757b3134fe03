"""Learning a body that bends."""
