"""Sums in a stated order, and the small solve. np.dot and np.sum would reorder."""

from typing import Any

import numpy as np
from ancgen.host_sim.controller import Signal

Scalar = Any  # a numpy scalar of the model's dtype
Dtype = type[np.floating[Any]]


def ordered_sum(terms: Signal, axis: int = 0) -> Any:
    """((terms[0] + terms[1]) + terms[2]) + ... along `axis`."""
    return np.add.accumulate(terms, axis).take(-1, axis)


def add_dot(total: Scalar, a: Signal, b: Signal) -> Scalar:
    """total + a . b, one term after another."""
    return ordered_sum(np.append(total, a * b))


def larger(a: Scalar, b: Scalar) -> Scalar:
    return a if a > b else b


def smaller(a: Scalar, b: Scalar) -> Scalar:
    return a if a < b else b


def all_within(values: Signal, bound: float) -> bool:
    """False for NaN too."""
    return bool((np.abs(values) <= bound).all())


def solve(columns: list[list[Scalar]], delta: Scalar, errors: list[Scalar]) -> list[Scalar]:
    """(R + delta I)^-1 errors by LDL', where R[i][j] = columns[j][i - j] for i >= j."""
    order, z = len(errors), list(errors)
    lower: list[list[Scalar]] = []
    inverse: list[Scalar] = []
    for i in range(order):
        row = [columns[j][i - j] for j in range(i)]
        pivot, factors = columns[i][0] + delta, []
        for k in range(i):
            for j in range(k + 1, i):
                row[j] -= row[k] * lower[j][k]
            factors.append(row[k] * inverse[k])
            pivot -= row[k] * factors[k]
            z[i] -= factors[k] * z[k]
        lower.append(factors)
        inverse.append(1 / pivot)
    z = [value * scale for value, scale in zip(z, inverse, strict=True)]
    for i in reversed(range(order)):
        for k in range(i):
            z[k] -= lower[i][k] * z[i]
    return z
