"""Cycles per sample by formula, for searches that cannot wait for a compiler. `budget` prices the real image."""

from ancgen.codegen.boards import board
from ancgen.codegen.design import Design
from ancgen.codegen.timing import OVERHEAD_CYCLES

_WEIGHTS = {
    "cortex-m4": {"fixed": 450, "coefficient": 12, "path_tap": 4.2, "channel": 40, "lag": 22, "solve": 1.2},
    "cortex-m7": {"fixed": 350, "coefficient": 8.5, "path_tap": 2.8, "channel": 30, "lag": 14, "solve": 0.8},
}


def work(design: Design) -> dict[str, float]:
    """How often a sample does each kind of work."""
    controller = design.controller
    channels, order = controller.channel_count, controller.order
    path_taps = max(len(design.secondary) - design.secondary_delay, 0)
    return {
        "fixed": 1,
        "coefficient": controller.coefficient_count * (1 if order > 1 else 0.8),
        "path_tap": path_taps * (channels + 1) + len(design.feedback),
        "channel": channels,
        "lag": order * (channels + 2),
        "solve": order**3 + 10 * order**2,
    }


def estimate_cycles(design: Design) -> int:
    """The controller's worst sample on its board's core, without the firmware around it."""
    weights = _WEIGHTS[board(design.board).core]
    return round(sum(weights[kind] * count for kind, count in work(design).items()))


def estimate_load(design: Design) -> float:
    """The share of the sample period that the controller and the firmware take together."""
    return (estimate_cycles(design) + OVERHEAD_CYCLES) * design.sample_rate / board(design.board).clock
