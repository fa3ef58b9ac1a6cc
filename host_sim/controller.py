"""The interface behind which numpy, compiled C, the emulators and a board all sit."""

from abc import ABC, abstractmethod
from enum import IntFlag
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ancgen.codegen.design import Design
from ancgen.host_sim.air import Air

Signal = NDArray[np.floating[Any]]


class Status(IntFlag):
    """The bits of the generated `<name>_status`."""

    MUTED = 1  # now: the guard holds the output at zero and will retry
    FROZEN = 2  # now: the caller has stopped adaptation
    DOUBLE_TALK = 4  # now: adaptation waits for a near-end sound to pass
    DIVERGED = 8  # since init: control made the error microphone louder
    PATH_MISMATCH = 16  # since init: it did so on retry too; the speaker is reversed or the path model is wrong
    CLIPPED = 32  # since init: the limiter acted
    BAD_INPUT = 64  # since init: a non-finite or absurd sample was absorbed


class Controller(ABC):
    """One running controller. Signals have converter full scale at +-1; see docs/c-api.md for each call."""

    design: Design
    dtype: type[np.floating[Any]] = np.float32

    @abstractmethod
    def reset(self) -> None:
        """Return to the state after `init`."""

    @abstractmethod
    def replay(self, x: ArrayLike, e: ArrayLike) -> Signal:
        """Step through equally long recorded inputs, open loop, and return every output."""

    @abstractmethod
    def coefficients(self) -> Signal:
        """h(n), channel after channel as `bank.channels` lists them."""

    @abstractmethod
    def set_coefficients(self, values: ArrayLike) -> None: ...

    @abstractmethod
    def set_secondary(self, taps: ArrayLike) -> None: ...

    @abstractmethod
    def set_feedback(self, taps: ArrayLike) -> None: ...

    @abstractmethod
    def set_step(self, step: float) -> None:
        """A fixed step, or 0 for the design's own."""

    @abstractmethod
    def set_frozen(self, frozen: bool) -> None: ...

    @abstractmethod
    def set_output_limit(self, limit: float) -> None: ...

    @abstractmethod
    def status(self) -> Status: ...

    @abstractmethod
    def size(self) -> tuple[int, int]:
        """Quadratic memory and diagonals: the estimate under size control, else the design's."""

    def step(self, x: float, e: float) -> float:
        return float(self.replay([x], [e])[0])

    def run(self, x: ArrayLike, d: ArrayLike, air: Air) -> tuple[Signal, Signal, Signal]:
        """Close the loop through `air`, given what the microphones would hear with the speaker off.

        Returns the reference and the error as the controller saw them, and its output.
        """
        heard_x, heard_e = np.array(x, self.dtype), np.array(d, self.dtype)
        y = np.empty_like(heard_x)
        for n in range(len(y)):
            leaked, arrived = air.listen()
            heard_x[n] += leaked
            heard_e[n] += arrived
            y[n] = self.step(heard_x[n], heard_e[n])
            air.play(y[n])
        return heard_x, heard_e, y

    def close(self) -> None:  # noqa: B027 (most controllers hold nothing)
        """Release the port or the emulator."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
