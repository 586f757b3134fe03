"""Correcting identities from one frame on. Each edit only renames: the same objects come back, in the same order."""

from ..errors import LabelsError
from ..io.image_names import absolute
from ..labels import ImageRef, Labels
from .film import Film, by_file, rename_objects


def swap_tracks(labels: Labels, start: ImageRef, name: str, other: str) -> Labels:
    """Exchange two identities from a frame on, up to the next frame in which a person named either.

    Parameters
    ----------
    labels : Labels
    start : ImageRef
        The film, and the first frame to change.
    name, other : str

    Returns
    -------
    Labels

    Examples
    --------
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts.samples.films import straight_tracks
    >>> film = straight_tracks("aaa", "bbb")
    >>> [fly.name for fly in gp.swap_tracks(film, film.instances[1].image, "a", "b").instances]
    ['a', 'b', 'b', 'b', 'a', 'a']
    """
    film, first = _open(labels, start, name, other)
    film.swap(name, other, first)
    return rename_objects(labels, film.names)


def join_tracks(labels: Labels, start: ImageRef, name: str, into: str) -> Labels:
    """Make one identity the continuation of another, from a frame on.

    Parameters
    ----------
    labels : Labels
    start : ImageRef
        The film, and the first frame to change.
    name, into : str
        If a frame shows both, they are two animals there, and the one that was `into` becomes `name`.

    Returns
    -------
    Labels

    Examples
    --------
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts.samples.films import straight_tracks
    >>> film = straight_tracks("001")
    >>> [fly.name for fly in gp.join_tracks(film, film.instances[2].image, "1", "0").instances]
    ['0', '0', '0']
    """
    film, first = _open(labels, start, name, into)
    film.join(name, into, first)
    return rename_objects(labels, film.names)


def split_track(labels: Labels, start: ImageRef, name: str) -> Labels:
    """Give an identity's objects a new number from a frame on.

    Parameters
    ----------
    labels : Labels
    start : ImageRef
        The film, and the first frame to change.
    name : str

    Returns
    -------
    Labels

    Examples
    --------
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts.samples.films import straight_tracks
    >>> film = straight_tracks("000")
    >>> [fly.name for fly in gp.split_track(film, film.instances[2].image, "0").instances]
    ['0', '0', '1']
    """
    film, first = _open(labels, start, name)
    film.join(name, film.unused_name(), first)
    return rename_objects(labels, film.names)


def rename_track(labels: Labels, start: ImageRef, name: str, new_name: str) -> Labels:
    """Give an identity another name from a frame on.

    Parameters
    ----------
    labels : Labels
    start : ImageRef
        The film, and the first frame to change.
    name, new_name : str
        No frame from `start` on may show both.

    Returns
    -------
    Labels

    Examples
    --------
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts.samples.films import straight_tracks
    >>> film = straight_tracks("00")
    >>> [fly.name for fly in gp.rename_track(film, film.instances[0].image, "0", "male").instances]
    ['male', 'male']
    """
    film, first = _open(labels, start, name)
    if not new_name.strip():
        raise LabelsError("A track needs a name.")
    clashes = [frame for frame in film.track(name) if frame >= first and frame in film.track(new_name)]
    if clashes and new_name != name:
        raise LabelsError(f"Frame {min(clashes)} already has another '{new_name}'. Swap the two, or choose a new name.")
    film.join(name, new_name, first)
    return rename_objects(labels, film.names)


def _open(labels: Labels, start: ImageRef, *names: str) -> tuple[Film, int]:
    film = Film(by_file(labels).get(absolute(start.path), ()))
    for name in names:
        if name not in film.tracks:
            raise LabelsError(f"{start.path} has no track '{name}'.")
    return film, start.frame or 0
