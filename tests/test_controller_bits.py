"""The three links: the literal transcription against the model, float32 against float64, and the C against float32."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from projects import link_for_arm, write_pair

from ancgen.codegen.load import parse_spec, resolve
from ancgen.host_sim.air import Air
from ancgen.host_sim.emulator import EmulatedController
from ancgen.host_sim.literal import run_literal
from ancgen.host_sim.model import ModelController
from ancgen.host_sim.native import NativeController

PAPER = {"linear_taps": 10, "quadratic_memory": 10, "diagonals": 10}
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Wdouble-promotion", "-Werror"]


def decaying_path(length, delay, seed=0):
    path = np.random.default_rng(seed).standard_normal(length) * np.exp(-4 * np.arange(length) / length) / 2
    path[:delay], path[delay] = 0, 1
    return path.tolist()


def design_of(controller, secondary=(0, 0, 1, 1.5, -1), **sections):
    keys = {"name": "unit", "sample_rate": 2000, "controller": controller, **sections}
    if controller.get("task") != "identify":
        keys["secondary"] = {"taps": list(secondary)}
    return resolve(parse_spec(keys))


def noise_and_primary(samples, seed=1):
    x = 0.3 * np.random.default_rng(seed).standard_normal(samples)
    d = np.convolve(x + 0.5 * x * np.roll(x, 1), [0, 0, 0, 0, 0, 1, -0.3, 0.2])[:samples]
    return x.astype(np.float32), d.astype(np.float32)


def closed_loop(controller, x, d):
    """What the controller took and gave: x, e (or d), and its output."""
    if controller.design.controller.task == "identify":
        return x, d, controller.replay(x, d)
    return controller.run(x, d, Air(controller.design.secondary, controller.design.feedback))


def assert_same_bits(ours, theirs):
    same = (ours.view(np.uint32) == theirs.view(np.uint32)) | (np.isnan(ours) & np.isnan(theirs))
    assert same.all(), f"first difference at {np.argmin(same)}"


@pytest.mark.parametrize(
    ("controller", "secondary"),
    [
        (PAPER | {"order": 4, "step_size": 0.05, "regularization": 0.01}, [0, 0, 1, 1.5, -1]),
        (PAPER | {"algorithm": "nlms", "step_size": 0.05}, [0, 0, 1, 1.5, -1]),
        (PAPER | {"algorithm": "lms", "step_size": 0.002}, [0, 0, 1, 1.5, -1]),
        (PAPER | {"algorithm": "ap-recursive", "order": 3, "step_size": 0.005}, [0, 0, 1, 1.5, -1]),
        ({"linear_taps": 1, "order": 1, "step_size": 0.01, "regularization": 0.1}, [0, 1]),
        ({"linear_taps": 75, "order": 8, "step_size": 0.3, "regularization": 0.1}, decaying_path(70, 3)),
        ({"linear_taps": 50, "algorithm": "nlms", "step_size": 0.05, "regularization": 0.1}, decaying_path(21, 2)),
        ({"linear_taps": 9, "quadratic_memory": 23, "diagonals": 19, "step_size": 0.1}, decaying_path(17, 1)),
        ({"linear_taps": 12, "cubic_memory": 9, "cubic_diagonals": 3, "step_size": 0.1}, decaying_path(12, 2)),
        ({"linear_taps": 12, "quadratic_memory": 9, "diagonals": 2, "step_size": [0.1, 0.0, 0.03]}, [0, 1, 0.5]),
        (
            PAPER | {"diagonals": 1, "algorithm": "ap-recursive", "step_size": [2e-3, 5e-3]},
            [0, 1, 0.5],
        ),
        (PAPER | {"linear_taps": 61, "task": "identify", "order": 3, "step_size": 0.3}, None),
    ],
)  # fmt: skip
def test_without_safeguards_it_is_the_printed_algorithm(controller, secondary):
    design = design_of(controller | {"safeguards": False}, secondary)
    x, d = noise_and_primary(2000)
    y, e, coefficients = run_literal(design, x, d)
    expected = e if secondary is None else y
    assert np.abs(y).max() > 1e-3

    native = NativeController(design, flags=STRICT)
    assert np.abs(closed_loop(native, x, d)[2] - expected).max() < 1e-3 * np.abs(expected).max()
    assert np.abs(native.coefficients() - coefficients).max() < 1e-3 * np.abs(coefficients).max()

    head = slice(300)
    exact = ModelController(design, np.float64).replay(x[head], d[head] if secondary is None else e[head])
    tolerance = 1e-4 if "recursive" in design.controller.algorithm else 1e-9  # its solve has a floor of 1e-6
    assert np.abs(exact - expected[head]).max() < tolerance * np.abs(expected).max()


@st.composite
def designs(draw):
    algorithm = draw(st.sampled_from(["ap", "ap-recursive", "nlms", "lms"]))
    controller = {
        "algorithm": algorithm,
        "order": draw(st.sampled_from([4, 1, 2, 3, 5, 8, 9, 13])) if algorithm.startswith("ap") else 1,
        "linear_taps": draw(st.sampled_from([10, 1, 2, 7, 8, 47, 48, 49, 50, 67, 81])),
        "task": draw(st.sampled_from(["control", "control", "identify"])),
        "safeguards": draw(st.sampled_from([True, True, False])),
    }
    for memory, diagonals, most in (("quadratic_memory", "diagonals", 21), ("cubic_memory", "cubic_diagonals", 3)):
        controller[diagonals] = draw(st.just(0) | st.integers(1, most))
        controller[memory] = controller[diagonals] + draw(st.sampled_from([0, 1, 6, 13]))
    channels = 1 + controller["diagonals"] + sum(range(controller["cubic_diagonals"] + 1))
    step = 0.05 if algorithm in ("ap", "nlms") else 0.001
    steps = [step, [step / (1 + i % 3) for i in range(channels)]] + [None, None] * controller["safeguards"]
    if (chosen := draw(st.sampled_from(steps))) is not None:
        controller["step_size"] = chosen
    if draw(st.integers(0, 3)) == 3:
        controller["regularization"] = 0.05
    length = draw(st.sampled_from([24, 5, 2, 3, 9, 10, 11, 40, 41, 77, 130]))
    secondary = decaying_path(length, draw(st.integers(1, min(length - 1, 20))))
    sections = {"target": {"board": draw(st.sampled_from(["nucleo_f446re", "nucleo_f767zi"]))}}
    if controller["task"] == "control" and (taps := draw(st.sampled_from([0, 0, 2, 14, 53]))):
        sections["feedback"] = {"taps": decaying_path(taps, 1, seed=2)}
    return design_of(controller, secondary, **sections)


def check_same_history(design, controller):
    """Runs `controller` in a closed loop through faults and every setter, with the model beside it."""
    model, (x, d) = ModelController(design), noise_and_primary(1500)
    if design.controller.safeguards:
        x, d = x + np.float32(0.4), d - np.float32(0.3)
        x[700], d[800] = np.nan, np.inf
    x[1000:1100] *= 20
    learned = np.linspace(-0.3, 0.3, design.controller.coefficient_count)
    actions = [
        lambda c: c.set_output_limit(0.4),
        lambda c: c.set_frozen(True),
        lambda c: (c.set_frozen(False), c.set_coefficients(learned), c.set_step(0.002)),
        lambda c: (c.set_step(0), len(design.secondary) and c.set_secondary(-design.secondary)),
        lambda c: None,
    ]
    air = Air(design.secondary, design.feedback)
    for action, part in zip(actions, np.split(np.arange(len(x)), [433, 600, 651, 950]), strict=True):
        if design.controller.task == "identify":
            heard_x, heard_e, y = x[part], d[part], controller.replay(x[part], d[part])
        else:
            heard_x, heard_e, y = controller.run(x[part], d[part], air)
        assert_same_bits(y, model.replay(heard_x, heard_e))
        assert_same_bits(controller.coefficients(), model.coefficients())
        assert controller.status() == model.status()
        action(controller), action(model)


@settings(max_examples=16, phases=[Phase.generate])  # shrinking would compile for minutes
@given(designs())
def test_the_c_has_the_models_bits(design):
    check_same_history(design, NativeController(design, flags=STRICT))


@settings(max_examples=14, phases=[Phase.generate])
@given(designs())
def test_the_machine_code_has_them_too(design):
    """Only here do the assembly primitives run."""
    with tempfile.TemporaryDirectory() as folder:
        write_pair(design, Path(folder))
        elf = link_for_arm(Path(folder, "unit.c"), design.board, "-O2", *STRICT)
        check_same_history(design, EmulatedController(design, elf))
