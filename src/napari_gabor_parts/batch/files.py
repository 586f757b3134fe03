"""Searching many files, and yielding the results."""

import warnings
from collections.abc import Generator, Iterable, Mapping
from contextlib import nullcontext
from typing import Any, Unpack

from ..io.image_names import PathLike, absolute
from ..labels import ImageRef, Labels, Scale
from ..model import Model
from ..options import takes
from ..progress import Progress, silent
from ..settings import DetectSettings, FileOptions, FileSettings
from .inputs import Inputs
from .job import Job
from .journal import open_journal
from .result import Result
from .scheduling import run_job
from .specimens import Specimens
from .workers import Resources


@takes(FileSettings, DetectSettings)
def detect_files(
    model: Model,
    inputs: PathLike | Iterable[PathLike],
    *,
    labels: Labels | PathLike | None = None,
    scale_table: Mapping[ImageRef, Scale] | PathLike | None = None,
    resume: PathLike | None = None,
    workers: int | None = None,
    processes: bool = False,
    client: Any = None,
    progress: Progress = silent,
    **options: Unpack[FileOptions],
) -> Generator[Result, None, None]:
    """Search images, slides, stacks and videos. Closing the generator stops the work.

    Parameters
    ----------
    model : Model
    inputs : path or paths
        Files, and folders to search with their sub-folders.
    labels : Labels or path, optional
        Of some of the same images. An object that lies on a labelled one takes its name and the user's own
        columns, and in a film they hold for its whole track.
    scale_table : path or mapping of ImageRef to Scale, optional
        The real size of each image's pixels, in place of reading a ruler or the file's pixel size.
    resume : path, optional
        A file in which to keep finished work. A later call with the same model and settings takes from it the
        results of every image that has not changed.
    workers : int, optional
        By default, one for each core, or up to four for slides.
    processes : bool
        Run a large job in processes, which is faster than in threads. A script that asks for them must keep
        its work under ``if __name__ == "__main__":``.
    client : distributed.Client or str, optional
        Run on this Dask cluster, or on the one whose scheduler has this address.
    progress : callable, optional
    **options

    Yields
    ------
    Result
        One for each image or frame, even if it cannot be read, in the order of `inputs`.

    Examples
    --------
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts.samples.synthetic import write_sample
    >>> model = gp.train(gp.read_labels(write_sample("wings", 5)))
    >>> truth = write_sample("new", 2, first_seed=100)
    >>> [(result.image.path.name, len(result.objects)) for result in gp.detect_files(model, "new")]
    [('synthetic_100.png', 1), ('synthetic_101.png', 1)]
    """
    # Outside the generator, so that bad arguments are refused at once.
    job = Job.from_options(model, options, read_rulers=scale_table is None)
    images = Inputs(inputs)
    if images.note:
        warnings.warn(images.note, stacklevel=2)
    resources = Resources(workers, processes, client)
    specimens = Specimens.read(model.landmarks, images, labels, scale_table)

    def results() -> Generator[Result, None, None]:
        with open_journal(absolute(resume), job) if resume else nullcontext() as journal:
            yield from run_job(job, images, specimens, resources, progress, journal)

    return results()
