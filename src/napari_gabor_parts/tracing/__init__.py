"""Drawing and correcting the line of a curve, along the edge or ridge under a person's clicks."""
