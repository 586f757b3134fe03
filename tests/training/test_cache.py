from specimens import small_wing

import napari_gabor_parts as gp

WINGS = list(map(small_wing, range(7)))


def train(wings, **options):
    return gp.train(*zip(*wings, strict=True), **options)


def test_a_rigid_model_is_the_same_with_a_cache_as_without():
    cache = gp.TrainingCache()
    train(WINGS[:6], cache=cache)
    assert train(WINGS, cache=cache).identity == train(WINGS).identity
