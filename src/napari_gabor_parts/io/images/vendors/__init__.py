"""Microscope makers' own formats, each through a library of the `microscopy` extra."""
