"""What is known of specimens besides their points: the user's own data, who placed them, and which are replicates."""

from .columns import column_value, with_specimens
from .groups import Group, groups_of, replicates_of
from .status import (
    Absence,
    has_points,
    holds_object,
    is_bare_box,
    is_checked,
    mean_confidence,
    placed_by,
    read_lacking,
    with_lacking,
)

__all__ = [
    "Absence",
    "Group",
    "column_value",
    "groups_of",
    "has_points",
    "holds_object",
    "is_bare_box",
    "is_checked",
    "mean_confidence",
    "placed_by",
    "read_lacking",
    "replicates_of",
    "with_lacking",
    "with_specimens",
]
