"""What is drawn in the viewer. Only `overlay`, `loupe` and `opengl` need Qt; the rest use napari's models."""
