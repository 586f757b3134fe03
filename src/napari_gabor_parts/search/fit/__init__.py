"""Stage 4: the landmarks, or a box, are fitted to each hypothesis."""
