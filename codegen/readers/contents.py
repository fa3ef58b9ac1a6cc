"""What a file holds, before anything is chosen from it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

BLOCK = 1 << 20
MAX_SAMPLES = 1 << 28  # an hour and a half at 48 kHz
MAX_CHANNELS = 64


class Unreadable(Exception):
    """A reader's complaint; the caller adds the file's name."""


@dataclass(frozen=True)
class Candidate:
    """One signal, read only when it is chosen."""

    name: str
    length: int
    blocks: Callable[[], Iterator[NDArray[Any]]]


@dataclass
class Contents:
    candidates: list[Candidate] = field(default_factory=list)
    sample_rate: float | None = None
    rate_tolerance: float = 1e-6  # relative; wider for a rounded time column


def column_of(name: str, values: NDArray[Any]) -> Candidate:
    return Candidate(name, len(values), lambda: (values[at : at + BLOCK] for at in range(0, len(values), BLOCK)))


def is_time_name(name: str) -> bool:
    return bool(re.match(r"(t|time|times|tt|tvec|seconds?|secs?|zeit|temps|tiempo|ms)($|[^a-z0-9])", name.lower()))


def regular_step(values: NDArray[Any]) -> float | None:
    """The step of a column that rises evenly, as time and sample numbers do even when printed with few digits."""
    if len(values) < 3 or not values[-1] > values[0] or not np.all(values[1:] >= values[:-1]):
        return None
    step = float(values[-1] - values[0]) / (len(values) - 1)
    probe = np.unique(np.linspace(0, len(values) - 1, 4096).astype(int))
    return step if np.abs(values[probe] - values[0] - probe * step).max() < 0.45 * step else None


def take_time_axis(contents: Contents, name: str, values: NDArray[Any]) -> bool:
    """If `values` count time or samples, learn the rate from them and return True."""
    step = regular_step(values)
    if step is None:
        return False
    unit = re.search(r"(?<![a-z])(ms|millis|us|µs|μs|micros)", name.lower())
    if not unit and step == round(step):
        return True
    seconds = step * ((1e-3 if unit[1] in ("ms", "millis") else 1e-6) if unit else 1)
    jitter = np.abs(np.diff(values[:4096]) - step).max() / step
    tolerance = max(2 * jitter / (len(values) - 1), 1e-6)
    # The roundest rate that the printed digits allow.
    rates = (float(f"{1 / seconds:.{digits}g}") for digits in range(1, 18))
    if contents.sample_rate is None:
        contents.sample_rate = next(rate for rate in rates if abs(rate * seconds - 1) <= tolerance)
        contents.rate_tolerance = tolerance
    return True
