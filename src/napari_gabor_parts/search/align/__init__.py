"""Stage 2: coarse part detectors offer candidates, and RANSAC finds the pose that most agree on."""
