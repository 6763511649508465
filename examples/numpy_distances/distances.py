"""Squared distances from points to centroids: the inner step of k-means.

Expanding the square turns it into a matrix product, which is fast but cancels badly when the points
lie far from the origin. The error budget decides whether that may win.
"""

from typing import Any

import numpy as np

Array = Any


def make_clusters(x: Array, centres: Array, seed: int) -> None:
    generator = np.random.default_rng(seed)
    centres[:] = 100 + generator.normal(size=centres.shape)
    x[:] = centres[generator.integers(len(centres), size=len(x))]
    x += 0.3 * generator.normal(size=x.shape)


def subtract(x: Array, centres: Array) -> Array:
    differences = x[:, None, :] - centres
    return np.einsum("pcf,pcf->pc", differences, differences)


def expand(x: Array, centres: Array) -> Array:
    return (x * x).sum(axis=1)[:, None] - 2 * x @ centres.T + (centres * centres).sum(axis=1)


def distances(out: Array, x: Array, centres: Array, *, ROWS: int, METHOD: str) -> None:
    method = subtract if METHOD == "subtract" else expand
    precision = np.float64 if METHOD == "expand_wide" else np.float32
    centres = centres.astype(precision, copy=False)
    for first in range(0, len(x), ROWS):
        rows = slice(first, first + ROWS)
        out[rows] = method(x[rows].astype(precision, copy=False), centres)


def exact_distances(out: Array, x: Array, centres: Array) -> None:
    out[:] = ((x.astype(np.float64)[:, None, :] - centres) ** 2).sum(axis=2)
