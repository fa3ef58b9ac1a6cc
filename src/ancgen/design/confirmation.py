"""The search counts cycles by formula. The built image has the last word."""

import shutil
import tempfile

from ancgen.codegen.build import DoesNotFitError, build
from ancgen.codegen.errors import AncgenError
from ancgen.codegen.notes import note
from ancgen.design.search import Search
from ancgen.design.trials import Trial
from ancgen.host_sim.budget import Budget, budget
from ancgen.host_sim.cycles import estimate_load

ATTEMPTS = 5


def confirm(search: Search, trial: Trial, load: float) -> tuple[Trial, Budget | None]:
    """`trial`, cut down until its image is within `load` and the board's memory, if there is a compiler."""
    if not shutil.which("arm-none-eabi-gcc"):
        note("without arm-none-eabi-gcc the load is a formula's; `ancgen budget` checks it on the built image.")
        return trial, None
    with tempfile.TemporaryDirectory(prefix="ancgen-design-") as folder:
        for attempt in range(ATTEMPTS):
            try:
                build(trial.design, folder)
            except DoesNotFitError:
                factor = 0.8
            else:
                priced = budget(trial.design, folder)
                if priced.fits and priced.cpu_load <= load:
                    return trial, priced
                factor = min(load / priced.cpu_load, 1) * (0.995 - 0.01 * attempt) if priced.cpu_load > load else 0.8
            smaller = search.resized(trial, factor * estimate_load(trial.design))
            if smaller is None:
                break
            trial = smaller
    raise AncgenError(
        f"no controller that was built stays within {load:.0%} of {trial.design.board}'s cycles and its memory; "
        "lower sample_rate, or choose a faster board."
    )
