"""Stage 3: a classifier judges the look of the whole object in each pose."""
