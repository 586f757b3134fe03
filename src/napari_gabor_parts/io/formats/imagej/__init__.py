"""ImageJ's ROIs and its Results table."""
