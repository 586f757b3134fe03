"""Images to try the plugin on: wings and lizards drawn by code, and real fly wings to download."""
