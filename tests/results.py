"""Reading and judging what a search of files gives."""

import csv

import numpy as np


def records(path):
    """The rows of a CSV file, each by its headings."""
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def error_px(found, points):
    """The mean distance of an object's landmarks from the true `points`."""
    return np.linalg.norm(found.points - points, axis=1).mean()
