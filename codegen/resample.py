"""Changing the sample rate of recordings and of paths, with no added delay."""

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np
from ancgen.codegen.errors import AncgenError
from numpy.typing import NDArray

Samples = NDArray[np.floating[Any]]

HALF_WIDTH = 32  # zero crossings of the sinc on each side: flat to 92% of the lower Nyquist frequency
KAISER_BETA = 8.0  # 80 dB
MAX_RATIO = 1000


def _factors(rate: float, new_rate: float) -> tuple[int, int]:
    if not 1 / MAX_RATIO <= new_rate / rate <= MAX_RATIO:
        raise AncgenError(f"cannot resample from {rate:g} Hz to {new_rate:g} Hz; check that sample_rate is in Hz.")
    ratio = Fraction(min(rate, new_rate) / max(rate, new_rate)).limit_denominator(20000)
    return (ratio.numerator, ratio.denominator) if new_rate < rate else (ratio.denominator, ratio.numerator)


def _kernel(up: int, down: int) -> Samples:
    from scipy.signal import firwin

    most = max(up, down)
    kernel: Samples = firwin(2 * HALF_WIDTH * most + 1, 1 / most, window=("kaiser", KAISER_BETA))
    return kernel


def resample_path(taps: NDArray[np.float64], rate: float, new_rate: float) -> NDArray[np.float64]:
    """The same frequency response, in gain and in delay, over the band that both rates cover."""
    up, down = _factors(rate, new_rate)
    if up == down:
        return taps
    from scipy.signal import resample_poly

    room_to_ring = HALF_WIDTH * math.ceil(down / up)
    resampled = resample_poly(np.pad(taps, (0, room_to_ring)), up, down, window=_kernel(up, down))
    return np.asarray(resampled * (down / up), np.float64)


def resample_blocks(blocks: Iterable[Samples], rate: float, new_rate: float) -> NDArray[np.float32]:
    """Resample a recording that arrives in blocks; only the result is ever held whole."""
    up, down = _factors(rate, new_rate)
    if up == down:
        return np.concatenate([block.astype(np.float32, copy=False) for block in blocks])
    from scipy.signal import resample_poly

    kernel = _kernel(up, down).astype(np.float32)
    margin = down * math.ceil(HALF_WIDTH * max(up, down) / up / down + 1)  # input samples; whole periods of `down`
    skip = margin * up // down
    pending: Samples | None = None
    done = []
    for block in blocks:
        # Holding the end values keeps a microphone's bias from ringing at the edges.
        head = np.full(margin, block[0]) if pending is None else pending
        pending = np.concatenate([head, block], dtype=np.float32)
        ready = (len(pending) - 2 * margin) // down * down
        if ready > 0:
            done.append(resample_poly(pending, up, down, window=kernel)[skip : skip + ready * up // down])
            pending = pending[ready:]
    assert pending is not None
    last = resample_poly(np.pad(pending, (0, margin), "edge"), up, down, window=kernel)
    return np.concatenate([*done, last[skip:-skip]], dtype=np.float32)
