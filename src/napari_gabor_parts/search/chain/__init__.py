"""Finding bodies that bend, from their parts up."""
