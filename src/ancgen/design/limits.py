"""What physics allows, whatever the board."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import signal

from ancgen.design.fitting import CEILING_DB, Filter, fit, fit_gently, in_parallel
from ancgen.design.problem import Problem
from ancgen.design.shape import Shape
from ancgen.host_sim.deconvolution import Doubles, Experiment, onset
from ancgen.host_sim.metrics import decibels

USEFUL_DB = 3.0
LATENCIES_MS = (-4, -2, -1, -0.5, 0, 0.5, 1, 2, 4, 8)
CURVE_SAMPLES = 1 << 17


@dataclass(frozen=True)
class Limits:
    """Attenuations are of fixed least-squares filters on held-out data, in decibels, with no limit on the output."""

    primary_delay_ms: float | None  # None: the microphones hear too little in common to tell
    secondary_delay_ms: float
    causality_margin_ms: float | None  # how long the anti-noise may wait; negative if it must come late
    coherence_limit_db: float  # of any linear filter that could see the future
    broadband_db: float  # of noise that cannot be predicted, through the same paths
    broadband_possible: bool
    verdict: str
    by_length: dict[int, float]
    by_order: dict[str, float]
    by_latency_ms: dict[float, float]  # added to the secondary path
    frequencies: Doubles = field(repr=False)
    coherence: Doubles = field(repr=False)


def find_limits(problem: Problem, curve: list[Filter], by_order: dict[str, float]) -> Limits:
    """`curve` holds the best linear filters of growing length."""
    rate = problem.spec.sample_rate
    best = max(curve, key=lambda point: point.attenuation_db)
    short = problem.shortened(CURVE_SAMPLES)
    estimate, ahead, unexplained = _two_sided_fit(short)
    both = np.array([short.d[-len(unexplained) - ahead : -ahead], unexplained])
    frequencies, (heard, left) = signal.welch(both, rate, nperseg=min(1024, len(unexplained) // 8))
    coherent_db = float(decibels(both[0].var() / max(unexplained.var(), 1e-300)))
    coherent_db = max(coherent_db, best.attenuation_db)

    if problem.primary is not None:
        primary, ahead, secondary_delay = problem.primary, 0, onset(problem.secondary)
    else:  # seen through the same noise, both paths are smeared alike
        primary, secondary_delay = estimate, onset(problem.secondary)
        echo = replace(short, d=signal.oaconvolve(short.x, problem.secondary)[: len(short.x)])
        ahead += onset(_two_sided_fit(echo)[0]) - ahead - secondary_delay
    is_known = problem.primary is not None or coherent_db > 1
    primary_ms, secondary_ms = 1000 * (onset(primary) - ahead) / rate, 1000 * secondary_delay / rate
    margin_ms = primary_ms - secondary_ms if is_known else None

    shape = Shape(min(max(best.shape.linear_taps, 256), 1024, short.most_coefficients))
    broadband_db = min(
        _broadband_db(problem, primary, ahead, shape), coherent_db if problem.primary is None else np.inf
    )
    late = margin_ms is not None and margin_ms < 0
    shifts = {round(ms * rate / 1000) for ms in (*LATENCIES_MS, *([margin_ms] if late and margin_ms else []))}
    latencies = sorted(shift for shift in shifts if shift > -secondary_delay or not shift)
    by_latency = in_parallel(lambda shift: fit(_delayed(short, shift), shape, best.ridge).attenuation_db, latencies)
    limits = Limits(
        primary_ms if is_known else None,
        secondary_ms,
        margin_ms,
        min(max(coherent_db, *by_latency), CEILING_DB),
        broadband_db,
        broadband_db >= USEFUL_DB,
        "",
        {point.shape.linear_taps: point.attenuation_db for point in curve},
        by_order,
        {1000 * shift / rate: value for shift, value in zip(latencies, by_latency, strict=True)},
        frequencies,
        np.clip(1 - left / np.maximum(heard, 1e-300), 0, 1),
    )
    return replace(limits, verdict=_verdict(limits))


def _two_sided_fit(problem: Problem) -> tuple[Doubles, int, Doubles]:
    """The path between the microphones, how many of its taps lie in the future, and the part of d that it misses."""
    count = min(len(problem.x) // 20, max(problem.spec.sample_rate // 3, 256))
    ahead = count // 4
    experiment = Experiment(problem.x[ahead:], problem.d[:-ahead], periodic=False, unsettled=count)
    found = experiment.fit(count, 1e-4, iterations=40)
    return found.taps, ahead, found.residual[count:] * np.sqrt(len(problem.x) / (len(problem.x) - count))


def _delayed(problem: Problem, samples: int) -> Problem:
    """More latency in the speaker's path is the same as noise that arrives sooner."""
    kept = len(problem.x) - abs(samples)
    return replace(problem, x=problem.x[max(-samples, 0) :][:kept], d=problem.d[max(samples, 0) :][:kept])


def _broadband_db(problem: Problem, primary: Doubles, ahead: int, shape: Shape) -> float:
    white = np.random.default_rng(0).standard_normal(1 << 16)
    d = signal.oaconvolve(white, primary)[max(ahead, 0) :][: len(white)]
    return max(fit_gently(replace(problem, x=white, d=d), shape, 1e-4).attenuation_db, 0.0)


def _verdict(limits: Limits) -> str:
    margin, best = limits.causality_margin_ms, max(*limits.by_length.values(), *limits.by_order.values(), 0)
    timing = (
        f"the noise takes {limits.primary_delay_ms:.2f} ms from one microphone to the other and the anti-noise needs "
        f"{limits.secondary_delay_ms:.2f} ms, a causality margin of {margin:+.2f} ms"
        if margin is not None
        else ""
    )
    remedy = "Move the reference microphone {:.2f} m or more towards the source, or cut the latency."
    if margin is None or (limits.coherence_limit_db < USEFUL_DB and best < USEFUL_DB):
        return (
            "Broadband control is not possible: the coherence between the microphones allows only "
            f"{limits.coherence_limit_db:.1f} dB. The reference microphone does not hear the noise that reaches the "
            "error microphone; move it towards the source and shield it from airflow."
        )
    if limits.broadband_possible:
        late = f" The anti-noise is late, which costs attenuation. {remedy.format(-0.343 * margin)}"
        return f"Broadband control is possible: {timing}." + (late if margin < 0 else "")
    rest = f"Only what can be predicted of this noise, such as tones, can be cancelled: {best:.1f} dB at best."
    if margin <= 0:
        return (
            f"Broadband control is not possible, because the anti-noise arrives too late: {timing}. {rest} "
            + remedy.format(0.343 * (1 - margin))
        )
    return (
        f"Broadband control is not possible ({limits.broadband_db:.1f} dB for white noise), although {timing}: the "
        f"secondary path cannot be inverted in that time. This noise allows {best:.1f} dB at best. Use a speaker with "
        "a flatter response, damp its echoes, or move the reference microphone towards the source."
    )
