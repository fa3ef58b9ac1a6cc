"""The supervisor of task = "identify"."""

from ancgen.codegen.design import Design
from ancgen.host_sim.model.arithmetic import Dtype, Scalar
from ancgen.host_sim.model.history import Bank
from ancgen.host_sim.model.supervisor import ERROR_MIC, Supervisor


class EchoSupervisor(Supervisor):
    def __init__(self, design: Design, bank: Bank, dtype: Dtype) -> None:
        super().__init__(design, bank, dtype)
        self.duties = [
            [self.follow_reference, self.follow_loudness],
            [self.follow_error],
            [self.follow_coupling],
            [self.judge_residual],
            [self.choose_pace],
            [self.rebalance],
            [self.choose_stride],
            [self.weigh_error],
            [lambda: self.move_offset(ERROR_MIC)],
            [lambda: self.weigh_offset(ERROR_MIC, self.error_power)],
            [self.advance_window],
        ]

    def admit_inputs(self, x: Scalar, d: Scalar) -> tuple[Scalar, Scalar]:
        return self.admit(x, self.zero), self.admit(d, self.offset[ERROR_MIC])

    def admit_residual(self, x: Scalar, d: Scalar, residual: Scalar) -> Scalar:
        if not abs(residual) <= self.k.LARGEST_INPUT:
            self.start_over()
            residual = d
        self.window_sum[ERROR_MIC] += residual
        self.reference_power = self.with_power(self.reference_power, x)
        self.error_power = self.with_power(self.error_power, residual)
        self.noise_power = self.with_power(self.noise_power, d)
        return residual

    def follow_coupling(self) -> None:
        if not self.reference_is_active():
            return
        self.slow_noise += self.k.SLOW_RATE * (self.noise_mean - self.slow_noise)
        self.slow_reference += self.k.SLOW_RATE * (self.reference_mean - self.slow_reference)
        self.coupling = self.slow_noise / (self.slow_reference + self.k.TINY)
