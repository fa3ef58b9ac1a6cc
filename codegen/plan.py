"""The shape of a controller's C: sizes, ring lengths and loop plans. Python decides and the templates print."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ancgen.codegen import tuning
from ancgen.codegen.boards import board
from ancgen.codegen.design import Design, Floats
from ancgen.codegen.spec import ControllerSpec
from ancgen.codegen.state import Member, members

_TITLES = {
    "lms": "LMS",
    "nlms": "NLMS",
    "ap": "affine projection of order {} (Algorithm 1)",
    "ap-recursive": "recursive affine projection of order {} (Algorithm 2)",
}
_LEAST_TAPS_FOR_HALVES = 48  # below this, correcting the idle half costs more than its loads
_MOST_UNROLLED_WEIGHTS = 64
_FREE_REGISTERS = 30  # of 32; two hold products on their way to a sum


class RegisterBank(NamedTuple):
    """The FPU registers that one load primitive fills."""

    name: str
    first: int
    size: int

    @property
    def registers(self) -> range:
        return range(self.first, self.first + self.size)


class Kernel(NamedTuple):
    """The channels of one order of nonlinearity."""

    name: str
    lengths: tuple[int, ...]
    ring: int
    first_channel: int
    balanced: bool

    @property
    def channels(self) -> int:
        return len(self.lengths)

    @property
    def taps(self) -> int:
        return self.lengths[0]

    @property
    def unrolled(self) -> bool:
        return sum(self.lengths) <= _MOST_UNROLLED_WEIGHTS


class SlicedPath(NamedTuple):
    """An FIR filter that works on `outputs` future samples at once: taps up to that lag, then a slice of the tail."""

    name: str
    length: int
    first_tap: int
    shared: bool  # several signals go through it, so it is one function rather than inlined in each

    @property
    def outputs(self) -> int:
        return self.length - 1 if self.length <= 9 else 4 if self.length <= 40 else 8

    @property
    def tail(self) -> int:
        return max(self.outputs + 1, self.first_tap)

    @property
    def slice(self) -> int:
        return -((self.tail - self.length) // self.outputs)

    @property
    def chunk(self) -> int:
        return _even_chunk(self.slice, min(8, (_FREE_REGISTERS + 1) // 2 - self.outputs))

    @property
    def padded(self) -> int:
        return self.tail + self.outputs * self.slice


class Tiles(NamedTuple):
    """The quadratic diagonals, in groups that go through the secondary path together."""

    first: int
    later: int  # 0 if the first tile holds them all
    acting_taps: int

    @property
    def widest(self) -> int:
        return max(self.first, self.later)

    @property
    def first_chunk(self) -> int:
        return _even_chunk(self.acting_taps, min(8, (_FREE_REGISTERS - 1) // 2 - self.first))

    @property
    def later_chunk(self) -> int:
        return _even_chunk(self.acting_taps, (_FREE_REGISTERS + 1) // 2 - self.later)

    @property
    def window(self) -> str:
        return "window" if self.first_chunk + self.first - 1 <= 12 else "wide_window"


def _even_chunk(count: int, widest: int) -> int:
    """The width that covers `count` in the fewest blocks, with no remainder if that costs no more blocks."""
    blocks = max(-(-count // widest), 1)
    return max(count // blocks, 1) if count % blocks == 0 else widest


@dataclass(frozen=True)
class Plan:
    design: Design

    register_banks = (RegisterBank("block", 0, 8), RegisterBank("window", 8, 12), RegisterBank("wide_window", 8, 16))

    @property
    def controller(self) -> ControllerSpec:
        return self.design.controller

    @property
    def title(self) -> str:
        algorithm = _TITLES[self.controller.algorithm].format(self.order)
        return f"System identification by {algorithm}" if self.identifies else f"Filtered-X {algorithm}"

    # What the controller does

    @property
    def order(self) -> int:
        return self.controller.order

    @property
    def safeguards(self) -> bool:
        return self.controller.safeguards

    @property
    def size_control(self) -> str | None:
        return self.controller.size_control

    @property
    def identifies(self) -> bool:
        return self.controller.task == "identify"

    @property
    def predicts(self) -> bool:
        """Adapts on the error that the present coefficients would give, formed from d^ = e - s * y."""
        return not self.identifies and self.controller.algorithm.startswith("ap")

    @property
    def limits(self) -> bool:
        return self.safeguards and not self.identifies

    @property
    def measures_error(self) -> bool:
        """A guarded controller that adapts on the error microphone itself."""
        return self.limits and not self.predicts

    @property
    def recursive(self) -> bool:
        return self.controller.algorithm == "ap-recursive"

    @property
    def plain_lms(self) -> bool:
        return tuning.is_plain_lms(self.controller)

    @property
    def step_shares(self) -> tuple[float, ...]:
        return tuning.step_shares(self.controller)

    @property
    def chains_products(self) -> bool:
        """VMLA takes one cycle on the M7, and three on the M4, where VMUL and VADD take two."""
        return board(self.design.board).core == "cortex-m7"

    # The bank

    @cached_property
    def linear(self) -> Kernel:
        controller = self.controller
        path = max([path.padded for path in self.sliced_paths] + [len(self.design.secondary)])
        ring = max(controller.linear_taps + self.order + 1, path + controller.diagonals, controller.cubic_diagonals)
        is_volterra = controller.channel_count > 1
        return Kernel("linear", (controller.linear_taps,), ring, 0, is_volterra and self._balances)

    @cached_property
    def quadratic(self) -> Kernel | None:
        lengths = tuple(self.controller.quadratic_memory - i for i in range(self.controller.diagonals))
        return Kernel("quadratic", lengths, lengths[0] + self.order + 1, 1, False) if lengths else None

    @cached_property
    def cubic(self) -> Kernel | None:
        lengths = tuple(self.controller.cubic_memory - far for _, far in self.cubic_lags)
        if not lengths:
            return None
        ring = max([lengths[0] + self.order + 1] + [p.padded for p in self.sliced_paths if p.name == "secondary"])
        return Kernel("cubic", lengths, ring, 1 + self.controller.diagonals, self._balances)

    @property
    def _balances(self) -> bool:
        return self.safeguards and not self.plain_lms

    @property
    def cubic_lags(self) -> list[tuple[int, int]]:
        return [(near, far) for far in range(self.controller.cubic_diagonals) for near in range(far + 1)]

    @property
    def kernels(self) -> list[Kernel]:
        """The nonlinear ones."""
        return [kernel for kernel in (self.quadratic, self.cubic) if kernel]

    @property
    def bank(self) -> list[Kernel]:
        return [self.linear, *self.kernels]

    @property
    def coefficients(self) -> int:
        return self.controller.coefficient_count

    # The paths

    @property
    def feedback(self) -> bool:
        return len(self.design.feedback) > 0

    @cached_property
    def tiles(self) -> Tiles | None:
        diagonals = self.controller.diagonals
        if self.identifies or not diagonals:
            return None
        first, later = (diagonals, 0) if diagonals <= 10 else ((diagonals - 3) % 8 + 3, 8)
        return Tiles(first, later, len(self.design.secondary) - self.design.secondary_delay)

    @cached_property
    def sliced_paths(self) -> list[SlicedPath]:
        design, paths = self.design, []
        if not self.identifies and (self.controller.cubic_diagonals or not self.tiles):
            shared = not self.tiles and (self.predicts or self.controller.cubic_diagonals > 0)
            paths.append(SlicedPath("secondary", len(design.secondary), design.secondary_delay, shared))
        if self.feedback:
            paths.append(SlicedPath("feedback", len(design.feedback), 1, False))
        return paths

    @property
    def noise_chunk(self) -> int:
        acting = -((self.design.secondary_delay - len(self.design.secondary)) // tuning.BLOCK)
        return -(-acting // -(-acting // 8))

    @property
    def noise_slice(self) -> int:
        """Taps of s * y that a controller adapting on the measured error forms each sample."""
        acting = len(self.design.secondary) - self.design.secondary_delay
        return -(-acting // (tuning.BLOCK * self.noise_chunk)) * self.noise_chunk

    def stored_taps(self, name: str) -> int:
        """A path's length with the zeros that whole slices need."""
        lengths = [path.padded for path in self.sliced_paths if path.name == name]
        if name == "secondary" and self.measures_error:
            lengths.append(self.design.secondary_delay + tuning.BLOCK * self.noise_slice)
        return max([len(getattr(self.design, name)), *lengths])

    @property
    def keeps_output(self) -> bool:
        return self.predicts or self.limits or self.feedback

    @property
    def played_ring(self) -> int:
        secondary = self.stored_taps("secondary") + (tuning.BLOCK if self.measures_error else 0)
        return max(secondary, self.stored_taps("feedback"))

    # The correlations and the pass

    @property
    def epoch(self) -> int:
        return tuning.longest_channel(self.controller)

    @property
    def crosses(self) -> bool:
        return self.order > 1 and not self.identifies

    @property
    def separate_matrix(self) -> bool:
        return self.recursive or (bool(self.step_shares) and not self.plain_lms)

    @property
    def sums(self) -> int:
        return self.order + (self.order - 1) * self.crosses + self.order * self.separate_matrix

    @property
    def sliding_sums(self) -> int:
        return self.sums - self.order * self.recursive

    @property
    def second_product(self) -> bool:
        return self.predicts

    @property
    def shares_window(self) -> bool:
        return self.order <= 4 and (self.predicts or self.identifies)

    @property
    def half(self) -> int:
        """Taps in each half of a long linear channel: even, and leaving out tap 0, whose next input is unknown."""
        taps = self.controller.linear_taps
        return (taps - 1) // 4 * 2 if taps >= _LEAST_TAPS_FOR_HALVES else 0

    @property
    def remainders(self) -> list[int]:
        lengths = [self.linear.taps - 2 * self.half] + [n for kernel in self.kernels for n in kernel.lengths]
        return sorted({length % 8 for length in lengths} - {0})

    # The whole

    @property
    def duties(self) -> list[list[str]]:
        """The supervisor's calls for each sample of a block."""
        error_offset = "follow_offset(state, ERROR_MIC, state->error_power)"
        balance = ["rebalance"] if self.linear.balanced else []
        if self.identifies:
            turns = [["follow_reference"], ["follow_error"], ["follow_coupling"], ["judge_residual"], ["choose_pace"]]
            turns += [balance, ["choose_stride"], ["weigh_error"], [error_offset], ["advance_window"]]
        else:
            turns = [
                ["collect_noise", "follow_error"] if self.measures_error else ["follow_error"],
                ["follow_reference", "raise_ceiling"],
                ["watch"],
                ["follow_offset(state, REFERENCE, state->reference_power)"],
                [error_offset],
                ["advance_window", "listen"],
                ["follow_coupling"],
                ["conclude", "forgive"],
                ["apply_ceiling"],
                ["judge_residual"],
                ["choose_pace", "weigh_error"],
                balance,
                ["choose_stride"],
            ]
        return [[call if "(" in call else f"{call}(state)" for call in turn] for turn in turns]

    @property
    def parts(self) -> list[str]:
        """The templates that make up the source, in order."""
        engine = ["bank", *([] if self.identifies else ["paths"]), "correlations", "weights", "solve", "projection"]
        supervisor = ["inputs", "pace", "echo" if self.identifies else "guard"] if self.safeguards else []
        return [*engine, *supervisor, "sample", "interface"]

    @property
    def constants(self) -> list[tuning.Constant]:
        return tuning.constants(self.controller, self.design.sample_rate)

    @property
    def tables(self) -> list[tuple[str, Floats]]:
        """The values that init loads."""
        names = ("secondary", "feedback", "coefficients")
        return [(name, getattr(self.design, name)) for name in names if len(getattr(self.design, name))]

    @cached_property
    def members(self) -> list[Member]:
        return members(self)

    @property
    def state_bytes(self) -> int:
        return 4 * sum(member.words for member in self.members)


def plan(design: Design) -> Plan:
    return Plan(design)
