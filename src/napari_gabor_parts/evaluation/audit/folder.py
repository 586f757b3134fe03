"""The public interface of an audit: draw, repeat, estimate, and write the report and the pairs for R."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ...errors import LabelsError, Remedy, SettingsError
from ...exports.configurations import with_semilandmarks
from ...io.atomic import replacing
from ...io.image_names import PathLike, absolute, name_in
from ...io.images import Loader, read_image
from ...io.provenance import Manifest
from ...io.tables import as_number, as_text, write_table
from ...labels import Instance, Labels
from ...progress import Progress, silent
from ...specimens import column_value
from ..matching import is_manual
from .population import Population, crowded_images, draw, regions_of, shuffled, specimens_of
from .result import AuditResult
from .sample import identity_of
from .sessions import Answers, Entry, Session, add_session, read_sessions

USUAL_COUNT = 15
USUAL_REPEATS = 5


class Audit:
    """A blind audit of a study's results, kept in a folder of its own.

    `draw` some results, have a person digitise the session's images without seeing them, and `estimate`. The drawn
    predictions are kept, so later training changes no figure until the next draw.

    Parameters
    ----------
    folder : path
        It is made by the first draw.

    Examples
    --------
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts.samples.synthetic import draw_specimen, write_sample
    >>> model = gp.train(*zip(*(draw_specimen(seed) for seed in range(5))))
    >>> truth = gp.read_labels(write_sample("wings", 3, first_seed=100))
    >>> _ = gp.detect_to_file(model, "wings", "found.csv")
    >>> audit = gp.Audit("audit")
    >>> session = audit.draw(gp.read_labels("found.csv"), observer="AB")
    >>> session.add(truth)  # in place of digitising `session.images`
    >>> audit.estimate().overall.badly_wrong.value
    0.0
    """

    def __init__(self, folder: PathLike) -> None:
        self.folder = absolute(folder)

    def sessions(self) -> list[Session]:
        """All its draws, oldest first."""
        return read_sessions(self.folder)

    def draw(
        self,
        results: Labels,
        count: int | None = None,
        *,
        labels: Labels | None = None,
        group_by: str | None = None,
        observer: str = "",
        seed: int = 0,
    ) -> Session:
        """Draw results that nobody has checked, at random and across the groups.

        The same call gives the same session again. A larger `count`, or newer results, give a new one, which asks only
        for the specimens that no earlier session has digitised.

        Parameters
        ----------
        results : Labels
        count : int, optional
            How many specimens the audit is to have in all: by default 15, or as many as last time.
        labels : Labels, optional
            The person's own labels, if `results` does not hold them. Their images are not drawn.
        group_by : str, optional
            A column, or "" for no groups. By default the last draw's, the class, or the first with a few values.
        observer : str
            Who is to digitise.
        seed : int

        Returns
        -------
        Session
        """
        study = specimens_of(results, labels)
        audits = [session for session in self.sessions() if session.population]
        last = audits[-1] if audits else None
        if count is None:
            count = len(last.kept.instances) if last else USUAL_COUNT
        if group_by is None and last and last.population and last.population.group_by in ("", *study.column_names):
            group_by = last.population.group_by if last.digitised() else None
        population = Population.of(study, group_by)
        drawn = draw(study, population, _checked_count(count), seed)
        is_same = last is not None and last.population == population and last.has_kept(drawn)
        if last and is_same and (observer in ("", last.observer) or not last.remaining()):
            return last
        answers = Answers(audits, study.landmarks)
        entries = [
            Entry(group=column_value(specimen, population.group_by), asked=not answers.pair(specimen), region=region)
            for specimen, region in zip(drawn, regions_of(drawn, crowded_images(study), seed), strict=True)
        ]
        return add_session(self.folder, Labels(study.landmarks, tuple(drawn)), entries, population, observer, seed)

    def repeat(
        self, labels: Labels | None = None, count: int | None = None, *, observer: str = "", seed: int = 0
    ) -> Session:
        """Draw specimens that a person has digitised wholly by hand, to be digitised blind once more.

        They come from `labels` and from this audit's blind digitisations. An observer's unfinished session goes on.

        Parameters
        ----------
        labels : Labels, optional
        count : int, optional
            By default 5.
        observer, seed
            As in `draw`. With the same seed, a second observer gets the same specimens.

        Returns
        -------
        Session
        """
        sessions = self.sessions()
        audits = [session for session in sessions if session.population]
        if labels is None and not audits:
            raise LabelsError("There is nothing to repeat.", Remedy("labels", "Give your own labels with {}."))
        study = specimens_of(labels or Labels(audits[-1].landmarks))
        firsts = (*filter(is_manual, study.instances), *Answers(audits, study.landmarks).digitisations())
        by_hand = specimens_of(Labels(study.landmarks, firsts))
        if not by_hand.instances:
            raise LabelsError("No specimen was placed wholly by hand, so there is none to repeat. Audit some first.")
        count = _checked_count(USUAL_REPEATS if count is None else count)
        chosen = shuffled(by_hand.instances, by_hand, seed)[:count]
        # A label and a blind digitisation in one image may have the same name.
        drawn = [replace(specimen, name=str(number)) for number, specimen in enumerate(chosen, 1)]
        for session in sessions:
            is_same = not session.population and session.observer == observer and session.has_kept(drawn)
            if is_same and session.remaining():
                return session
        boxed = {image for session in audits for image, regions in session.images.items() if regions}
        regions = regions_of(drawn, boxed | crowded_images(study) | crowded_images(by_hand), seed)
        entries = [Entry(group="", asked=True, region=region) for region in regions]
        return add_session(self.folder, Labels(study.landmarks, tuple(drawn)), entries, None, observer, seed)

    def estimate(self, session: int | None = None) -> AuditResult:
        """Compare the kept predictions with what has been digitised so far.

        Parameters
        ----------
        session : int, optional
            The number of an earlier draw of results. By default, the last.

        Returns
        -------
        AuditResult
        """
        if not (sessions := self.sessions()):
            raise LabelsError(f"{self.folder} holds no audit. Draw some results first.")
        audits = {drawn.number: drawn for drawn in sessions if drawn.population}
        if session is not None and session not in audits:
            raise SettingsError(f"Results were drawn in the sessions {list(audits)}, not in {session}.")
        chosen = audits.get(session or max(audits, default=0), sessions[-1])
        landmarks = chosen.landmarks
        pairs = Answers(audits.values(), landmarks).pairs(chosen) if chosen.population else []
        repeats = [pair for each in sessions if not each.population for pair in Answers([each], landmarks).pairs(each)]
        undone = len(chosen.drawn) - len(pairs) if chosen.population else 0
        return AuditResult(landmarks, chosen.population, pairs, repeats, chosen.record.package_version, undone)

    def write_report(
        self, result: AuditResult | None = None, *, load: Loader = read_image, progress: Progress = silent
    ) -> Path:
        """Write ``report.html``, and ``pairs.csv`` for R, into the folder. Returns the report's path.

        Parameters
        ----------
        result : AuditResult, optional
            By default, that of `estimate`.
        load, progress
            As in `evaluate`.
        """
        from ..report import details, write_page  # matplotlib takes a while to load

        result = result or self.estimate()
        report = self.folder / "report.html"
        pairs = self.folder / "pairs.csv"
        manifest = Manifest(self.folder, "audit")
        for path in (report, pairs):
            if not manifest.may_replace(path):
                raise LabelsError(f"{path} has been edited since the audit wrote it. Move or rename it first.")
        has_specimens = any(pair.blind for pair in result.pairs)
        shown = details(result.sample.evaluation, load, progress, scores=False) if has_specimens else {}
        write_page("audit/report.html", report, audit=result, **shown)
        manifest.sign(report)
        with replacing(pairs) as scratch:
            write_table(scratch, _pairs_table(result, self.folder))
        manifest.sign(pairs)
        return report


def _checked_count(count: int) -> int:
    if count < 1:
        raise SettingsError(f"count must be at least 1, not {count}.")
    return count


class _Row(NamedTuple):
    """The cells that describe one digitisation."""

    specimen: str
    image: str
    frame: str
    group: str
    weight: str
    matched: str
    placed_by: str = "model"
    observer: str = ""
    session: str = ""


def _pairs_table(result: AuditResult, folder: Path) -> Iterator[list[str]]:
    """A row for each digitisation, with x and y of each landmark and semilandmark in pixels."""
    rows = list(_rows(result, folder))
    flat = with_semilandmarks(Labels(result.landmarks, tuple(replace(found, inferred=None) for _, found in rows)))
    yield [*_Row._fields, *(as_text(f"{name}_{axis}") for name in flat.landmarks.names for axis in "xy")]
    for (row, _), digitised in zip(rows, flat.instances, strict=True):
        coordinates = digitised.points[:, ::-1].ravel().tolist()
        yield [*map(as_text, row), *(as_number(value, "NA") for value in coordinates)]


def _rows(result: AuditResult, folder: Path) -> Iterator[tuple[_Row, Instance]]:
    """A digitisation that is in several pairs is listed once, and all its repeats share its specimen's number."""
    listed: dict[object, _Row] = {}
    numbers = map(str, itertools.count(1))
    weights = [*result.sample.weights.tolist(), *[None] * len(result.repeats)]
    for pair, weight in zip((*result.pairs, *result.repeats), weights, strict=True):
        kept = pair.kept
        matched = str(pair.matched).upper()
        if weight is not None or (row := listed.get(identity_of(kept))) is None:
            image = name_in(folder, kept.image.path)
            row = _Row(next(numbers), image, as_number(kept.image.frame), pair.group, as_number(weight), matched)
            if weight is None:
                observer, session = (column_value(kept, name) for name in ("observer", "session"))
                row = listed[identity_of(kept)] = row._replace(placed_by="hand", observer=observer, session=session)
            yield row, kept
        if pair.blind:
            row = row._replace(matched=matched, placed_by="hand", observer=pair.observer, session=str(pair.session))
            listed.setdefault(identity_of(pair.blind), row)
            yield row, pair.blind
