"""The dock widgets and the panels that they are made of."""
