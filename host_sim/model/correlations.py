"""Inner products of the regressors, as sliding sums that restart every epoch and so cannot drift."""

import numpy as np

from ancgen.codegen import tuning
from ancgen.codegen.spec import ControllerSpec
from ancgen.host_sim.controller import Signal
from ancgen.host_sim.model.arithmetic import Dtype, ordered_sum
from ancgen.host_sim.model.history import Bank

GRAM, CROSS, MATRIX = range(3)


class Correlations:
    """Rows of lags j < L: GRAM is g(n) . g(n-j), CROSS is x(n) . g(n-j), and MATRIX is what the solve uses."""

    def __init__(self, controller: ControllerSpec, bank: Bank, dtype: Dtype) -> None:
        self._bank, self._epoch, self._age = bank, int(bank.taps.max()), 0
        self._forgetting = dtype(tuning.forgetting(controller)) if controller.algorithm == "ap-recursive" else None
        self._sliding = MATRIX if self._forgetting is not None else MATRIX + 1
        self.this_epoch = np.zeros((3, controller.order), dtype)
        self._last_epoch = np.zeros((3, controller.order), dtype)

        # Products enter channel by channel, and leave each kernel from its shortest channel to its longest.
        entering = np.arange(bank.count)
        leaving = np.lexsort((-entering, bank.degrees))
        self._leaving_taps = bank.taps[leaving]
        self._channels = np.concatenate([entering, leaving])
        edges = np.concatenate([np.zeros(bank.count, int), self._leaving_taps])[:, None]
        rows = self._channels[:, None] + [bank.filtered, 0, bank.filtered]
        self._heads = bank.index(rows, edges)
        self._lagged = bank.index(rows[:, :1], edges + np.arange(controller.order))[:, None]
        self._signs = np.repeat(np.array([1, -1], dtype), bank.count)[:, None]
        self._weighted_for: Signal | None = None

    def slide(self) -> Signal:
        bank, count = self._bank, self._bank.count
        if self._weighted_for is not bank.weight:
            self._weighted_for = bank.weight
            self._factors = self._signs * np.stack([bank.weight, bank.weight, bank.balance], 1)[self._channels]
        products = (self._factors * bank.flat[self._heads])[:, :, None] * bank.flat[self._lagged]
        if self._forgetting is not None:
            self.this_epoch[MATRIX] *= self._forgetting
            products[count:, MATRIX] = -0.0
        is_recent = self._leaving_taps <= self._age
        leaving = products[count:]
        sums: Signal = ordered_sum(np.concatenate([self.this_epoch[None], products[:count], leaving[is_recent]]))
        self.this_epoch = sums.copy()
        if self._age == self._epoch - 1:
            self._age, self._last_epoch = 0, sums
            self.this_epoch[: self._sliding] = 0
            return sums
        self._age += 1
        self._last_epoch = ordered_sum(np.concatenate([self._last_epoch[None], leaving[~is_recent]]))
        sums[: self._sliding] += self._last_epoch[: self._sliding]
        return sums
