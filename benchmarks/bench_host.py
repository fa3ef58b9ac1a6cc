"""Samples a second of every interface, closed loop, on one core, beside padasip."""

from collections.abc import Callable
from contextlib import ExitStack

import numpy as np
import padasip
from ancgen.codegen.errors import AncgenError
from ancgen.codegen.load import resolve
from ancgen.codegen.spec import Spec
from ancgen.host_sim.controller import Controller
from ancgen.host_sim.native import NativeController
from ancgen.host_sim.scenario import Scenario
from ancgen.host_sim.targets import open_target

from benchmarks.bench_algorithms import ALGORITHMS
from benchmarks.common import BOARDS, PAPER, TENFOLD, USUAL, best_seconds, machine, scratch, spec_of, table

SIZES = (PAPER, USUAL, TENFOLD)
_SECONDS = 0.3  # of each timed run, about
_LEAD_IN = 3000  # samples before the clock starts, so that the controller is adapting


def rate_of(work: Callable[[int], object]) -> int:
    """Samples a second, to three digits."""
    samples = 256
    while best_seconds(lambda: work(samples), 1) < _SECONDS / 2:  # noqa: B023
        samples *= 2
    return int(float(f"{samples / best_seconds(lambda: work(samples)):.3g}"))


def _padasip(taps: int) -> int:
    """Open loop, with its input matrix made beforehand, which favours it."""
    x = np.random.default_rng(0).standard_normal(20000 + taps)
    rows = np.lib.stride_tricks.sliding_window_view(x, taps).copy()
    peer = padasip.filters.FilterAP(taps, order=4, mu=0.1, w="zeros")
    return rate_of(lambda samples: peer.run(rows[:samples, 1], rows[:samples]))


def _driver(controller: Controller, spec: Spec, how: str) -> Callable[[int], object]:
    scenario = Scenario(spec)
    air, (x, d) = scenario.air(), scenario.signals(1 << 22)
    heard = NativeController(controller.design).run(x[: 1 << 19], d[: 1 << 19], scenario.air())
    controller.replay(heard[0][:_LEAD_IN], heard[1][:_LEAD_IN])
    if how == "run":
        return lambda samples: controller.run(x[:samples], d[:samples], air)
    if how == "replay":
        return lambda samples: controller.replay(heard[0][:samples], heard[1][:samples])
    return lambda samples: list(map(controller.step, heard[0][:samples].tolist(), heard[1][:samples].tolist()))


def _interface(spec: Spec, on: str, how: str) -> int | str:
    with ExitStack() as cleanup:
        try:
            controller = cleanup.enter_context(open_target(resolve(spec), on, cleanup.enter_context(scratch())))
        except AncgenError:
            if on != "renode":
                raise
            return "not installed"
        return rate_of(_driver(controller, spec, how))


def run() -> str:
    specs = [spec_of(size, on=BOARDS["M7"]) for size in SIZES]
    peer = [_padasip(spec.controller.coefficient_count) for spec in specs]
    ours = {
        (algorithm, order): [_interface(spec_of(size, order, algorithm=algorithm), "host", "run") for size in SIZES]
        for algorithm, order in ALGORITHMS
    }
    others = [
        ("Generated C, one `step` call at a time", "host", "step"),
        ("numpy float32", "numpy", "run"),
        ("Emulator", "emulator", "run"),
        ("Renode, replaying", "renode", "replay"),
    ]
    rows = [
        ["padasip `FilterAP`, open loop", *peer],
        *([f"Generated C, {algorithm}", *rates] for (algorithm, _), rates in ours.items()),
        [
            "Generated C, ap, over padasip",
            *(f"**{int(a) / b:.0f}x**" for a, b in zip(ours["ap", 4], peer, strict=True)),
        ],
        *([label, *(_interface(spec, on, how) for spec in specs)] for label, on, how in others),
    ]
    return f"{table(['Samples a second', *map(str, SIZES)], rows)}\n\n{machine()}"
