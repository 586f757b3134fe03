"""Settling what a merge left in dispute."""

from dataclasses import replace

from ...merging import Conflict
from . import edits
from .project import Project


def settle(project: Project, conflict: Conflict, *, theirs: bool) -> None:
    """Keep our version, or take theirs as an edit that can be undone."""
    if theirs and conflict.scale is not None:
        project.edit(project.document.with_scale([conflict.image.path], conflict.scale))
    elif theirs:
        objects = {one.name: one for one in project.objects(conflict.image)}
        if conflict.ours is None and conflict.theirs is not None:
            name = edits.unused_name(objects.values()) if conflict.theirs.name in objects else conflict.theirs.name
            objects[name] = replace(conflict.theirs, name=name)
        elif conflict.theirs is not None:
            objects[conflict.theirs.name] = conflict.theirs
        elif conflict.ours is not None:
            objects.pop(conflict.ours.name, None)
        project.set_objects(conflict.image, objects.values())
    project.set_conflicts(one for one in project.conflicts if one is not conflict)
