"""The model file. `schema` declares what it holds, `archive` packs it, and `version_1` converts the first format."""

from .records import fingerprint, read_model, write_model

__all__ = ["fingerprint", "read_model", "write_model"]
