"""From an image to objects. `cascade` runs the stages in order, and each has a module or a folder here."""
