"""The TOML spec, validated once."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ControllerSpec(Section):
    algorithm: Literal["lms", "nlms", "ap", "ap-recursive"] = "ap"
    order: int = 4
    linear_taps: int = 0
    quadratic_memory: int = 0
    diagonals: int = 0
    cubic_memory: int = 0
    cubic_diagonals: int = 0
    step_size: float | tuple[float, ...] | None = None
    regularization: float | None = None
    forgetting: float = 0.9
    output_limit: float = 1.0
    safeguards: bool = True
    task: Literal["control", "identify"] = "control"
    size_control: Literal["virtual", "full"] | None = None
    frozen: bool = False
    coefficients: Path | tuple[float, ...] | None = None
