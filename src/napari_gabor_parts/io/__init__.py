"""Files in and out: images, labels and tables."""
