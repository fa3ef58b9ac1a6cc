"""The supervisor of noise control: the limiter and the divergence guard, twins of the C functions of the same names."""

import numpy as np

from ancgen.codegen.design import Design
from ancgen.host_sim.controller import Status
from ancgen.host_sim.model.arithmetic import Dtype, Scalar, larger, ordered_sum, smaller
from ancgen.host_sim.model.history import Bank
from ancgen.host_sim.model.paths import Paths
from ancgen.host_sim.model.supervisor import ERROR_MIC, REFERENCE, Supervisor


class Guard(Supervisor):
    def __init__(self, design: Design, bank: Bank, paths: Paths, dtype: Dtype) -> None:
        super().__init__(design, bank, dtype)
        zero = self.zero
        self._paths, self._measures_error = paths, not design.controller.algorithm.startswith("ap")
        self._output_limit = dtype(design.controller.output_limit)
        self._ceiling = self._allowed_power = self._output_power = self._anti_noise_power = zero
        self._alarm_error = self._alarm_reference = self._heard_error = self._heard_reference = zero
        self._heard_blocks = self._probation = self._strikes = self._helped = 0
        self._error = self._sampled_error = self._clipping = zero
        self.muted = self.k.FIRST_WINDOW + 1
        self.duties = [
            [self.collect_noise, self.follow_error] if self._measures_error else [self.follow_error],
            [self.follow_reference, self.raise_ceiling],
            [self.watch],
            [lambda: self.follow_offset(REFERENCE, self.reference_power)],
            [self.follow_error_offset],
            [self.advance_window, self.listen],
            [self.follow_coupling],
            [self.conclude, self.forgive],
            [self.apply_ceiling],
            [self.judge_residual],
            [self.choose_pace, self.weigh_error],
            [self.rebalance],
            [self.choose_stride],
        ]

    def supervise(self) -> None:
        phase = self.phase
        super().supervise()
        if self._measures_error:
            self._paths.add_anti_noise_slice(phase)

    def admit_inputs(self, x: Scalar, e: Scalar) -> tuple[Scalar, Scalar]:
        """The reference, and what the engine adapts towards."""
        x, e = self.admit(x, self.offset[REFERENCE]), self.admit(e, self.offset[ERROR_MIC])
        self.window_sum[REFERENCE] += x
        self.window_sum[ERROR_MIC] += e
        self.reference_power = self.with_power(self.reference_power, x)
        self.error_power = self.with_power(self.error_power, e)
        if self._measures_error:
            self._error = self.zero if self.restart else e
            return x, e
        noise = e - self._paths.anti_noise
        self.noise_power = self.with_power(self.noise_power, noise)
        self._anti_noise_power = self.with_power(self._anti_noise_power, self._paths.anti_noise)
        return x, noise

    def limit(self, y: Scalar) -> Scalar:
        if not abs(y) <= self._ceiling:
            if self._ceiling >= self._output_limit and self._ceiling > 0:
                self.status |= Status.CLIPPED
            self._clipping += self.one
            if np.isfinite(y):
                y = self._ceiling if y > 0 else -self._ceiling
            else:
                self.start_over()
                y = self.zero
        self._output_power = self.with_power(self._output_power, y)
        return y

    def set_output_limit(self, limit: Scalar) -> None:
        self._output_limit, self._ceiling = limit, smaller(self._ceiling, limit)

    def wanted_step(self) -> Scalar:
        step = super().wanted_step()
        if not self._measures_error:
            return step
        if not self.fixed_step > 0:
            step = smaller(step, self._stable_pace)
        self._clipping *= self.k.CLIPPING_DECAY
        return step * larger(self.one - self.k.CLIPPING_BRAKE * self._clipping, self.zero)

    def collect_noise(self) -> None:
        k, anti_noise = self.k, self._paths.anti_noise
        noise = self._sampled_error - anti_noise
        self.noise_power = self.noise_power * k.POWER_BLOCK_DECAY + k.POWER_BLOCK_GAIN * (noise * noise)
        self._anti_noise_power *= k.POWER_BLOCK_DECAY
        self._anti_noise_power += k.POWER_BLOCK_GAIN * (anti_noise * anti_noise)
        self._paths.anti_noise, self._sampled_error = self.zero, self._error

    def mute(self, blocks: int) -> None:
        self.muted, self._ceiling = blocks + self.k.LISTENING_BLOCKS, self.zero

    def raise_ceiling(self) -> None:
        k = self.k
        wanted = larger(k.HEADROOM * self._output_power, self.error_power * self._inverse_path_power)
        allowed = self._allowed_power * k.ALLOWED_DECAY
        self._allowed_power = allowed + k.ALLOWED_RISE * (wanted - allowed) if wanted > allowed else allowed

    def apply_ceiling(self) -> None:
        ceiling = np.sqrt((self._allowed_power + self.k.SEED * self.reference_power) * self.k.MEAN_PER_POWER)
        self._ceiling = self.zero if self.muted > 0 or self.offset_jumped else smaller(ceiling, self._output_limit)

    def watch(self) -> None:
        k = self.k
        peak = smaller(self.coupling * self.reference_hold, self.noise_hold)
        mean = smaller(self.coupling * self.reference_mean, self.noise_mean)
        excess = larger(self.error_power - k.SUDDEN_EXCESS * peak, self.error_mean - k.LASTING_EXCESS * mean)
        if excess > 0 and self.muted == 0 and self._anti_noise_power > k.AUDIBLE * self.error_power:
            self._alarm_error = larger(self.error_mean, 0.5 * self.error_power)
            self.mute(self._settling_blocks)

    def convict(self) -> None:
        k = self.k
        self.status |= Status.DIVERGED
        if not self.status & Status.FROZEN:
            self.start_over()
        self.back_off = larger(self.back_off * k.BACK_OFF, k.LEAST_BACK_OFF)
        self._strikes = min(self._strikes + 1, k.STRIKES)
        if self._strikes == k.STRIKES:
            self.status |= Status.PATH_MISMATCH
        self.mute(k.LONG_WAIT_BLOCKS if self._strikes == k.STRIKES else k.SHORT_WAIT_BLOCKS)

    def conclude(self) -> None:
        if self.muted != 1:
            return
        self.muted = 0
        if self._alarm_error * self.reference_mean > self.k.CONFIRMED * self.error_mean * self._alarm_reference:
            self._allowed_power = self.zero
            self.rearm(self.k.FIRST_PACE)
            if self._probation > 0:
                self.convict()
            self._probation = self.k.PROBATION_BLOCKS
        self._alarm_error = self.zero

    def listen(self) -> None:
        if self.muted == 0:
            self._alarm_reference = larger(self.reference_mean, 0.5 * self.reference_power)
            self._probation = max(self._probation - 1, 0)
            return
        self.muted -= 1
        if self.muted <= self.k.LISTENING_BLOCKS:
            self._heard_error += self.error_power
            self._heard_reference += self.reference_power
            self._heard_blocks += 1

    def follow_coupling(self) -> None:
        k = self.k
        if self.muted == 1:
            scale = self.one / self._heard_blocks
            self.slow_noise = self.noise_mean = self.error_mean = self._heard_error * scale
            self.slow_reference = self.reference_mean = self._heard_reference * scale
            self.coupling = self._heard_error / (self._heard_reference + k.TINY)
            self._heard_error, self._heard_reference, self._heard_blocks = self.zero, self.zero, 0
            return
        self.slow_noise += k.SLOW_RATE * (self.noise_mean - self.slow_noise)
        self.slow_reference += k.SLOW_RATE * (self.reference_mean - self.slow_reference)
        coupling = self.slow_noise / (self.slow_reference + k.TINY)
        self.coupling = coupling if self._helped > 0 else smaller(self.coupling, k.COUPLING_SLACK * coupling)

    def forgive(self) -> None:
        k = self.k
        if self.error_mean >= k.HELPING * smaller(self.coupling * self.reference_mean, self.noise_mean):
            self._helped = 0
        elif self._helped < k.FORGIVING_BLOCKS:
            self._helped += 1
        else:
            self._strikes, self.back_off = 0, smaller(self.back_off * k.RECOVERY, self.one)

    def take_path(self) -> None:
        k, squares = self.k, self._paths.secondary**2
        so_far = np.add.accumulate(squares)
        energy, moment = so_far[-1], ordered_sum(squares * np.arange(len(squares), dtype=self.dtype))
        self._settling_blocks = int(np.argmax(so_far >= k.SETTLED * energy)) // k.BLOCK + k.DECAY_BLOCKS
        self._inverse_path_power = self.one / energy if energy > k.TINY else self.zero
        self._stable_pace = k.STABLE_PACE * energy / (moment + k.TINY)
        if self.muted > k.LISTENING_BLOCKS:
            self.mute(self._settling_blocks)
        self._strikes, self.back_off = 0, self.one
