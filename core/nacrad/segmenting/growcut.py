"""In GrowCut (Vezhnevets and Konouchine, 2005), labelled cells compete for their neighbours."""

import heapq

import numpy as np

from nacrad.arrays import Array
from nacrad.kernels import kernel


def grow_cut(seeds: Array, features: Array) -> Array:
    """Fill the zeros of `seeds`, a volume of labels. `features` has one more axis, the last.

    A cell attacks its six neighbours with its strength times 1 - d / D, where d is the distance
    between their features and D the diagonal of all features' range. Seeds have strength 1. Taking
    the strongest cell first reaches the automaton's final state in one pass.
    """
    labels = np.pad(seeds.astype(np.int8), 1, constant_values=-1)
    flat = np.pad(features, [(1, 1)] * 3 + [(0, 0)]).reshape(labels.size, -1)
    diagonal = float(np.linalg.norm(np.ptp(features, axis=(0, 1, 2)))) * 1.001 or 1.0
    strides = np.array([labels[0].size, labels.shape[2], 1])
    _compete(labels.ravel(), flat, np.concatenate([strides, -strides]), diagonal)
    return labels[1:-1, 1:-1, 1:-1]


@kernel
def _compete(labels: Array, features: Array, offsets: Array, diagonal: float) -> None:
    strengths = (labels != 0).astype(np.float64)
    # Only seeds beside an open cell have anything to win.
    front = [(-1.0, 0)][:0]
    for cell in range(len(labels)):
        if labels[cell] > 0:
            for offset in offsets:
                if labels[cell + offset] == 0:
                    front.append((-1.0, cell))
                    break
    while front:
        strength, cell = heapq.heappop(front)
        if -strength < strengths[cell]:
            continue
        for offset in offsets:
            other, square = cell + offset, 0.0
            for k in range(features.shape[1]):
                square += (features[cell, k] - features[other, k]) ** 2
            attack = strengths[cell] * (1 - np.sqrt(square) / diagonal)
            if attack > strengths[other]:
                strengths[other], labels[other] = attack, labels[cell]
                heapq.heappush(front, (-attack, other))
