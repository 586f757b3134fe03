"""The appearance of parts: image pyramids, Gabor features and the likelihood of each part."""
