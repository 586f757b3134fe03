from dataclasses import astuple

import numpy as np
from scipy.optimize import approx_fprime
from scipy.special import log_softmax

from napari_gabor_parts.appearance import perceptron as module
from napari_gabor_parts.appearance.perceptron import Adam, Perceptron
from napari_gabor_parts.training.context import cross_entropy_gradient

SHAPES = (5, 4), (4,), (4, 3)


def flat(perceptron):
    return np.concatenate([weights.ravel() for weights in astuple(perceptron)])


def shaped(values):
    return Perceptron(*map(np.reshape, np.split(values, [20, 24]), SHAPES))


def test_the_gradient_is_that_of_the_cross_entropy_over_the_points():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(9, 5))
    # The last landmark is not labelled.
    targets = rng.dirichlet(np.ones(9), 3).T * (1, 1, 0)

    def loss(values):
        hidden, bias, output = astuple(shaped(values))
        return -(targets * log_softmax(np.maximum(vectors @ hidden + bias, 0) @ output, axis=0)).sum()

    perceptron = shaped(rng.normal(size=36))
    activations = perceptron.activations(vectors)
    gradient = perceptron.gradient(
        vectors, activations, cross_entropy_gradient(activations @ perceptron.output, targets)
    )
    np.testing.assert_allclose(flat(gradient), approx_fprime(flat(perceptron), loss), atol=1e-5)


def test_adam_takes_the_published_steps_on_a_copy():
    rng = np.random.default_rng(0)
    start = rng.normal(size=36).astype(np.float32)
    adam = Adam(shaped(start))
    first = module._MOMENTUM
    second = module._SQUARED_MOMENTUM
    slopes = rng.normal(size=(6, 36)).astype(np.float32)
    for each in slopes:
        adam.step(shaped(each), 0.1)
    weights = start.astype(float)
    mean = square = 0
    for step, each in enumerate(slopes, 1):
        mean = first * mean + (1 - first) * each
        square = second * square + (1 - second) * each**2
        weights -= 0.1 * (
            mean / (1 - first**step) / np.sqrt(square / (1 - second**step)) + module._WEIGHT_DECAY * weights
        )
    np.testing.assert_allclose(flat(adam.perceptron), weights, atol=1e-3)
