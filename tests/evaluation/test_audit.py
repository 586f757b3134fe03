"""Audits of made-up studies, in which every specimen's true points and its error are known."""

import csv
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import napari_gabor_parts as gp
from napari_gabor_parts.evaluation.audit.population import Population, draw
from napari_gabor_parts.evaluation.audit.sample import estimate_mean, estimate_share, jackknife_margins
from napari_gabor_parts.evaluation.shapes import compare_aligned
from napari_gabor_parts.labels import Source

NAMES = gp.Landmarks(tuple("abcdef"))
SHAPE = np.array([(0, -60), (-25, -20), (-20, 30), (5, 60), (25, 20), (20, -30)], float) + 100
SIZE = np.sqrt(SHAPE.var(axis=0).sum())


def digitised(folder, count=60, groups=("x",), spread=4):
    rng = np.random.default_rng(0)
    instances = (
        gp.Instance(
            gp.ImageRef(folder / f"{number}.png"),
            "0",
            SHAPE + rng.normal(0, spread, SHAPE.shape),
            (Source.HAND,) * 6,
            columns={"species": groups[number % len(groups)]},
        )
        for number in range(count)
    )
    return gp.Labels(NAMES, tuple(instances))


def changed(labels, change):
    return replace(labels, instances=tuple(map(change, labels.instances)))


def noisy(labels, noise, source=Source.PREDICTED):
    rng = np.random.default_rng(1)

    def disturbed(truth):
        points = truth.points + rng.normal(0, noise, truth.points.shape)
        return replace(truth, points=points, sources=(source,) * 6, score=0.9 if source is Source.PREDICTED else None)

    return changed(labels, disturbed)


def audited(folder, results, truth, count=None, **options):
    audit = gp.Audit(folder / "audit")
    audit.draw(results, count, **options).add(truth)
    return audit


def test_the_draw_is_of_unchecked_results_from_every_group_and_is_the_same_anywhere(tmp_path):
    truth = digitised(tmp_path, groups="aaaaaaaaaaaabbc")
    results = noisy(truth, 1).instances
    accepted = noisy(truth, 1, Source.ACCEPTED).instances
    study = replace(truth, instances=(*truth.instances[:5], *accepted[5:10], *results[10:]))
    session = gp.Audit(tmp_path / "first").draw(study)
    assert min(int(image.path.stem) for image in session.images) >= 10
    assert Counter(entry.group for _, entry in session.drawn) == {"a": 8, "b": 4, "c": 3}
    assert session.population.placed == {"hand": 5, "accepted": 5, "predicted": 50}
    assert not any(session.images.values())
    backwards = replace(study, instances=study.instances[::-1])
    assert list(gp.Audit(tmp_path / "second").draw(backwards).images) == list(session.images)
    assert list(gp.Audit(tmp_path / "third").draw(study, seed=1).images) != list(session.images)


def test_every_result_is_as_likely_to_be_drawn_even_with_namesakes_and_neighbours(tmp_path):
    first = noisy(digitised(tmp_path, 1), 1).instances[0]
    places = [("a/1.png", 0), ("b/1.png", 0), ("a/2.png", 0), ("a/2.png", 200), ("a/2.png", 400)]
    results = [replace(first, image=gp.ImageRef(tmp_path / name), points=first.points + at) for name, at in places]
    study = gp.Labels(NAMES, tuple(results))
    population = Population.of(study)
    counts = Counter(frozenset(draw(study, population, 2, seed)) for seed in range(400))
    assert len(counts) == 10
    assert stats.chisquare(list(counts.values())).pvalue > 0.01


def test_an_audit_of_everything_gives_the_figures_of_evaluate(tmp_path):
    truth = digitised(tmp_path, 20, groups="aab")
    results = noisy(truth, 2)
    result = audited(tmp_path, results, truth, 20).estimate()
    whole = gp.evaluate(results, truth)
    for accuracy, expected in [(result.overall, whole), (result.groups["b"], whole.by_group("species")["b"])]:
        assert accuracy.error.value == pytest.approx(expected.mean_error)
        assert accuracy.variation_kept.value == pytest.approx(expected.agreement.kept, abs=1e-3)
        assert accuracy.size_bias.value == pytest.approx(expected.agreement.size_bias)


def test_small_groups_count_only_as_much_as_they_are_large(tmp_path):
    truth = digitised(tmp_path, groups="aaaaaaaaab")
    away = {"a": 0, "b": 30}
    results = changed(noisy(truth, 1), lambda each: replace(each, points=each.points + away[each.columns["species"]]))
    result = audited(tmp_path, results, truth).estimate()
    assert result.groups["b"].audited == 4
    assert [accuracy.badly_wrong.value for accuracy in (result.overall, *result.groups.values())] == pytest.approx(
        [0.1, 0, 1]
    )


def test_the_interval_of_the_variation_kept_stops_at_zero(tmp_path):
    truth = digitised(tmp_path)
    estimate = audited(tmp_path, noisy(truth, 6), truth, 3).estimate().overall.variation_kept
    assert estimate.low == 0 < estimate.value < estimate.high / 2


def test_weights_count_as_copies():
    hand, model = np.random.default_rng(0).normal(size=(2, 6, 5, 2))
    copies = [0, 0, 0, 1, 2, 3, 4, 5]
    weighted = compare_aligned(hand, model, np.bincount(copies).astype(float))
    assert weighted[0] == pytest.approx(compare_aligned(hand[copies], model[copies], np.ones(8))[0])


def test_intervals_agree_with_the_textbook():
    values = np.random.default_rng(0).normal(size=12)
    low, high = stats.ttest_1samp(values, 0).confidence_interval(0.95)
    assert estimate_mean(values, np.ones(12), np.ones(12, bool)) == pytest.approx((values.mean(), low, high))
    margins = jackknife_margins(lambda rows: values[rows].mean(keepdims=True), np.arange(12))
    assert margins == pytest.approx([(high - low) / 2])
    for wrong in (0, 2, 12):
        exact = stats.binomtest(wrong, 12).proportion_ci(0.9)
        assert estimate_share(np.arange(12) < wrong, np.full(12, 3.0)) == pytest.approx((wrong / 12, *exact))


def test_the_interval_of_heavy_tailed_errors_holds_their_mean():
    samples = np.random.default_rng(0).lognormal(0, 0.8, (300, 15))
    estimates = [estimate_mean(sample, np.ones(15), np.ones(15, bool), positive=True) for sample in samples]
    assert np.mean([low < np.exp(0.8**2 / 2) < high for _, low, high in estimates]) > 0.88


def test_a_larger_audit_asks_only_for_the_rest_and_is_sharper(tmp_path):
    truth = digitised(tmp_path)
    results = noisy(truth, 2)
    audit = audited(tmp_path, results, truth)
    assert audit.draw(results).number == 1
    small = audit.estimate().overall
    session = audit.draw(results, 50)
    assert len(session.remaining()) == 35
    assert "not digitised: 35" in audit.estimate().warnings[0]
    session.add(truth)
    large = audit.estimate().overall
    assert large.audited == 50
    assert large.error.high - large.error.low < 0.7 * (small.error.high - small.error.low)


def test_kept_predictions_outlast_retraining_and_better_ones_need_no_new_clicks(tmp_path):
    truth = digitised(tmp_path)
    audit = audited(tmp_path, noisy(truth, 4), truth)
    poor = audit.estimate()
    assert poor.decision == "go on"
    assert f"correct about {poor.to_correct} more" in poor.verdict
    assert 10 <= poor.to_correct <= 40
    corrected = next(iter(audit.sessions()[0].images))
    labels = replace(truth, instances=tuple(truth.by_image()[corrected]))
    session = audit.draw(noisy(truth, 1), labels=labels)
    assert (session.number, len(session.remaining()), session.population.size) == (2, 1, 59)
    session.add(truth)
    assert audit.estimate().verdict.startswith("Stop: the 59 unchecked")
    assert audit.estimate(1).summary() == poor.summary()


def test_a_model_as_good_as_the_person_is_good_enough(tmp_path):
    truth = digitised(tmp_path, spread=1)
    audit = audited(tmp_path, noisy(truth, 1), truth, observer="AB")
    assert audit.estimate().decision == "go on"
    assert "Repeat a few" in audit.estimate().warnings[-1]
    session = audit.repeat(observer="CD")
    assert audit.repeat(observer="CD").number == session.number
    assert set(session.images) < set(audit.sessions()[0].images)
    session.add(noisy(truth, 1, Source.HAND))
    result = audit.estimate()
    assert result.decision == "stop"
    assert "between your own repeats" in result.verdict
    assert list(result.sessions) == [(2, "CD")]
    audit.write_report()
    with (audit.folder / "pairs.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert Counter((row["placed_by"], row["observer"], row["session"]) for row in rows) == {
        ("model", "", ""): 15,
        ("hand", "AB", "1"): 15,
        ("hand", "CD", "2"): 5,
    }
    assert Counter(Counter(row["specimen"] for row in rows).values()) == {2: 10, 3: 5}
    (first,) = truth.by_image()[gp.ImageRef(tmp_path / Path(rows[1]["image"]).name)]
    assert (float(rows[1]["b_y"]), float(rows[1]["b_x"])) == pytest.approx(first.points[1])


def test_own_labels_are_repeated_without_any_results_and_only_if_placed_by_hand(tmp_path):
    truth = digitised(tmp_path, 20)
    audit = gp.Audit(tmp_path / "audit")
    with pytest.raises(gp.GaborPartsError, match="wholly by hand"):
        audit.repeat(noisy(truth, 0, Source.ACCEPTED))
    audit.repeat(truth, 20).add(noisy(truth, 2, Source.HAND))
    result = audit.estimate()
    # Each coordinate has a variance of 16 between specimens, and 2 within the average digitisation.
    assert result.repeatability == pytest.approx(16 / 18, abs=0.05)
    assert result.own.error.value == pytest.approx(2 * np.sqrt(np.pi / 2) / SIZE, rel=0.15)
    assert "20 blind repeats" in result.methods
    assert "Blind repeats" in audit.write_report().read_text(encoding="utf-8")


def test_groups_that_keep_different_shares_of_their_variation_get_a_warning(tmp_path):
    truth = digitised(tmp_path, groups=("kept", "shrunk"))
    shares = {"kept": 1, "shrunk": 0.5}

    def shrunk(result):
        return replace(result, points=SHAPE + shares[result.columns["species"]] * (result.points - SHAPE))

    result = audited(tmp_path, changed(noisy(truth, 0), shrunk), truth).estimate()
    assert "from 50% in shrunk to 100% in kept" in result.warnings[0]


def test_in_a_crowded_image_a_loose_box_tells_the_specimen(tmp_path):
    truth = digitised(tmp_path, 12)
    offsets = iter(range(0, 2400, 200))
    image = truth.instances[0].image
    truth = changed(
        truth, lambda each: replace(each, image=image, name=str(at := next(offsets)), points=each.points + at)
    )
    audit = gp.Audit(tmp_path / "audit")
    session = audit.draw(noisy(truth, 1), 4)
    for (kept, _), (low, high) in zip(session.drawn, session.images[image], strict=True):
        assert (low + 5 < kept.points).all()
        assert (kept.points < high - 5).all()
    session.add(truth)
    assert [pair.blind.name for pair in audit.estimate().pairs] == [kept.name for kept, _ in session.drawn]
    assert len(audit.draw(noisy(truth, 0.5), 6).images[image]) == 2


def test_an_empty_image_is_badly_wrong_and_a_half_done_one_is_not_counted(tmp_path):
    truth = digitised(tmp_path, 3)
    whole, half, empty = truth.instances
    half = replace(half, points=np.where(np.arange(6)[:, None] < 2, half.points, np.nan))
    empty = replace(empty, points=empty.points * np.nan, columns={})
    audit = audited(tmp_path, noisy(truth, 1), replace(truth, instances=(whole, half, empty)))
    result = audit.estimate()
    assert (result.overall.audited, result.overall.badly_wrong.value) == (2, 0.5)
    assert audit.sessions()[0].remaining() == [half.image]
    assert result.verdict == "No verdict yet: digitise 1 more."


def test_results_that_match_nothing_still_get_a_verdict_and_a_report(tmp_path):
    truth = digitised(tmp_path, 12, groups=("<b>", "=1+1"))
    audit = audited(tmp_path, changed(noisy(truth, 1), lambda each: replace(each, points=each.points + 500)), truth)
    assert audit.estimate().verdict.startswith("Go on: correct about 12 more")
    page = audit.write_report().read_text(encoding="utf-8")
    assert "&lt;b&gt;" in page
    assert "nan" not in audit.estimate().summary() + audit.estimate().methods
    assert ",'=1+1," in (audit.folder / "pairs.csv").read_text()
    (audit.folder / "pairs.csv").write_text("my notes")
    with pytest.raises(gp.GaborPartsError, match="has been edited"):
        audit.write_report()


def test_curves_alone_are_audited(tmp_path):
    def traced(labels):
        def trace(each):
            return replace(
                each, points=np.empty((0, 2)), sources=(), traces={"edge": gp.Trace(each.points, each.sources[0])}
            )

        return replace(changed(labels, trace), landmarks=gp.Landmarks((), curves=(gp.Curve("edge", 10),)))

    truth = digitised(tmp_path, 12)
    result = audited(tmp_path, traced(noisy(truth, 0.5)), traced(truth)).estimate()
    assert 0 < result.overall.error.value < 1 / SIZE
    assert result.decision == "stop"


def test_what_would_spoil_an_audit_is_refused(tmp_path):
    truth = digitised(tmp_path)
    results = noisy(truth, 1)
    audit = gp.Audit(tmp_path / "audit")
    for action, cause in [
        (audit.estimate, "holds no audit"),
        (lambda: audit.draw(truth), "no unchecked"),
        (lambda: audit.draw(results, 0), "at least 1"),
        (lambda: audit.draw(results, group_by="sex"), "no column 'sex'"),
        (lambda: audit.draw(results).add(results), "a model placed"),
        (lambda: audit.draw(results).add(noisy(truth, 1, Source.ACCEPTED)), "a model placed"),
        (lambda: audit.draw(results).add(digitised(tmp_path / "other")), "none of the images"),
        (lambda: (audit.folder / "audit.json").write_text("{}") and audit.estimate(), "damaged"),
    ]:
        with pytest.raises(gp.GaborPartsError, match=cause):
            action()


def test_an_audit_of_the_first_format_opens_wherever_it_lies(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/audit-1", tmp_path / "audit")
    result = gp.Audit(tmp_path / "audit").estimate()
    assert (result.decision, result.overall.audited, result.own.audited) == ("stop", 10, 3)


def test_the_command_draws_as_python_does_and_ends_with_a_verdict(cli, tmp_path):
    truth = digitised(tmp_path, groups="ab")
    own = replace(truth, instances=truth.instances[:10])
    for name, labels in {"found": noisy(truth, 1), "own": own, "blind": truth}.items():
        gp.write_labels(labels, tmp_path / f"{name}.csv")
    folder = ("-o", tmp_path / "audit")
    assert "Name the results" in cli("audit", *folder).err
    drawn = cli("audit", tmp_path / "found.csv", "--labels", tmp_path / "own.csv", *folder)
    same = gp.Audit(tmp_path / "python").draw(noisy(truth, 1), labels=own)
    assert [line.strip() for line in drawn.out.splitlines() if line.endswith(".png")] == list(map(str, same.images))
    judged = cli("audit", "--add", tmp_path / "blind.csv", *folder)
    assert "Stop: the 50 unchecked" in judged.out
    assert "10 were digitised by hand" in (tmp_path / "audit/report.html").read_text(encoding="utf-8")
    assert "Session 2 has 3 images" in cli("audit", "--repeat", "--count", 3, *folder).out
