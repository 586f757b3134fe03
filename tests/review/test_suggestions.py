import numpy as np

from napari_gabor_parts.labels import ImageRef
from napari_gabor_parts.review.suggestions import suggest_images
from napari_gabor_parts.samples.synthetic import draw_specimen


def test_suggestions_differ_from_the_labelled_images_and_from_each_other(tmp_path):
    def stripes(axis):
        return np.indices((64, 64))[axis] // 16 % 2

    pixels = {"known": stripes(0), "brighter": 3 * stripes(0) + 9, "new": stripes(1), "twin": stripes(1)}
    pixels["other"] = stripes(0) ^ stripes(1)
    known, *rest = (ImageRef(tmp_path / name) for name in pixels)
    chosen = suggest_images(rest, [known], lambda image: pixels[image.path.name], None, count=2)
    assert {image.path.name for image in chosen} == {"new", "other"}


def test_among_images_that_look_alike_the_doubtful_one_is_suggested(tmp_path, model):
    wing = draw_specimen(100)[0]
    # Shuffling the pixels within each block keeps the thumbnail and destroys the wing.
    blocks = wing.reshape(16, 24, 16, 32).swapaxes(1, 2).reshape(16, 16, -1)
    shuffled = np.random.default_rng(0).permuted(blocks, axis=2).reshape(16, 16, 24, 32).swapaxes(1, 2)
    pixels = {"known": draw_specimen(0)[0], "clear": wing, "spoilt": shuffled.reshape(wing.shape)}
    known, *rest = (ImageRef(tmp_path / name) for name in pixels)
    assert suggest_images(rest, [known], lambda image: pixels[image.path.name], model)[0].path.name == "spoilt"


def test_suggestions_cover_every_group_and_every_cluster_of_appearance(tmp_path):
    rng = np.random.default_rng(0)
    kinds = rng.random((3, 16, 16))
    images = [ImageRef(tmp_path / str(number)) for number in range(300)]
    kind_of = {image: 0 if number < 270 else 1 + number % 2 for number, image in enumerate(images)}
    pixels = {image: kinds[kind_of[image]] + rng.normal(0, 0.05, (16, 16)) for image in images}
    columns = {image: {"ID": image.path.name, "species": "common"} for image in images}
    columns[images[101]]["species"] = "rare"
    chosen = suggest_images(images[1:], images[:1], pixels.__getitem__, None, columns=columns, count=3)
    assert (images[101] in chosen, {kind_of[image] for image in chosen}, len(chosen)) == (True, {0, 1, 2}, 3)


def test_a_column_of_measurements_adds_no_suggestions(tmp_path):
    images = [ImageRef(tmp_path / str(number)) for number in range(60)]
    pixels = dict(zip(images, np.random.default_rng(0).random((60, 16, 16)), strict=True))

    def count(value_format):
        columns = {image: {"column": value_format.format(number % 20)} for number, image in enumerate(images)}
        return len(suggest_images(images, [], pixels.__getitem__, None, columns=columns, count=1))

    assert (count("0.0{}1"), count("{}"), count("{}.0")) == (1, 20, 20)
