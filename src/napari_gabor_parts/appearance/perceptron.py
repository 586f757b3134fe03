"""A perceptron with one hidden layer, and the Adam steps that train it.

The hidden units are features that all landmarks share, and each landmark's score is its own weighting of them.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Floats
from ..compiled import kernel

_MOMENTUM = 0.9
_SQUARED_MOMENTUM = 0.98
_WEIGHT_DECAY = 0.05


@dataclass(frozen=True, eq=False)
class Perceptron:
    """`max(x @ hidden + bias, 0) @ output`, with (D, H), (H,) and (H, L) float32 weights."""

    hidden: Floats
    bias: Floats
    output: Floats

    @classmethod
    def untrained(cls, inputs: int, units: int, outputs: int, rng: np.random.Generator) -> Self:
        hidden = rng.normal(0, np.sqrt(8 / inputs), (inputs, units)).astype(np.float32)
        return cls(hidden, np.zeros(units, np.float32), np.zeros((units, outputs), np.float32))

    def activations(self, vectors: Floats) -> Floats:
        """(N, H) of the hidden units, for (N, D) vectors."""
        sums = vectors @ self.hidden
        sums += self.bias
        return np.maximum(sums, 0, out=sums)

    def gradient(self, vectors: Floats, activations: Floats, by_score: Floats) -> Self:
        """The gradient of a loss with respect to the weights, given that with respect to the (N, L) scores."""
        by_sum = by_score @ self.output.T
        by_sum *= activations > 0
        return type(self)(vectors.T @ by_sum, by_sum.sum(axis=0), activations.T @ by_score)


class Adam:
    """Trains a copy of a perceptron by Adam with decoupled weight decay (Loshchilov and Hutter, 2019)."""

    def __init__(self, start: Perceptron) -> None:
        self.perceptron = Perceptron(*(weights.copy() for weights in _weights(start)))
        self._moments = [np.zeros((2, weights.size), np.float32) for weights in _weights(start)]
        self._steps = 0

    def step(self, gradient: Perceptron, rate: float) -> None:
        self._steps += 1
        for weights, slopes, moments in zip(_weights(self.perceptron), _weights(gradient), self._moments, strict=True):
            _step(weights.reshape(-1), slopes.reshape(-1), moments[0], moments[1], rate, self._steps)


def _weights(perceptron: Perceptron) -> tuple[Floats, ...]:
    return perceptron.hidden, perceptron.bias, perceptron.output


@kernel
def _step(weights: Floats, slopes: Floats, means: Floats, squares: Floats, rate: float, steps: int) -> None:
    kept = np.float32(1 - rate * _WEIGHT_DECAY)
    stride = np.float32(rate * np.sqrt(1 - _SQUARED_MOMENTUM**steps) / (1 - _MOMENTUM**steps))
    for index in range(len(weights)):
        # The slope of a dead unit is 0, and would let its moments decay into subnormal numbers, which are slow.
        slope = slopes[index] + np.float32(1e-12)
        means[index] += np.float32(1 - _MOMENTUM) * (slope - means[index])
        squares[index] += np.float32(1 - _SQUARED_MOMENTUM) * (slope * slope - squares[index])
        weights[index] = kept * weights[index] - stride * means[index] / (np.sqrt(squares[index]) + np.float32(1e-6))
