"""Verified active-noise-control firmware from a description of the rig.

Names load on first use, so importing the package costs nothing. docs/commands.md describes them.
"""

import importlib
from typing import Any

from ancgen.codegen.version import VERSION as __version__

_HOMES = {
    "AncgenError": "codegen.errors",
    "Design": "codegen.design",
    "Spec": "codegen.spec",
    "load_spec": "codegen.load",
    "parse_spec": "codegen.load",
    "write_spec": "codegen.load",
    "load_design": "codegen.load",
    "Air": "host_sim.air",
    "Controller": "host_sim.controller",
    "Status": "host_sim.controller",
    "ModelController": "host_sim.model",
    "NativeController": "host_sim.native",
    "Scenario": "host_sim.scenario",
    "demo": "demonstration",
    "init": "starter",
    "identify_path": "measurement",
    "design_controller": "design.tuning",
    "simulate": "simulation",
    "stress": "fault_trials",
    "generate": "workflow",
    "build": "workflow",
    "budget": "workflow",
    "verify": "workflow",
    "open_controller": "workflow",
    "flash": "bringup.flashing",
    "connect": "bringup.rig",
    "rehearse": "bringup.rehearsal",
    "prove": "bringup.proof",
    "regress": "regression.run",
    "paper": "paper_figures",
}

__all__ = ["__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ancgen' has no attribute {name!r}")
    return getattr(importlib.import_module(f"ancgen.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
