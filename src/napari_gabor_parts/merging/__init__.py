"""Two people's labels of the same images as one set, with the points on which they disagree."""

from .labels import Conflict, Merged, merge_labels

__all__ = ["Conflict", "Merged", "merge_labels"]
