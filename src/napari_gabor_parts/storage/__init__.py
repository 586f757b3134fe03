"""The model file: `schema` declares its records, `records` converts them, and `archive` packs them."""
