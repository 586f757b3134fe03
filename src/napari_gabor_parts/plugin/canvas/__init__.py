"""What is drawn in the viewer. Only `overlay` needs Qt; the other modules use napari's models."""
