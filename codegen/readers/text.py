"""Numbers in text."""

from pathlib import Path

import numpy as np
from ancgen.codegen.readers.contents import Contents, column_of


def read_text(path: Path) -> Contents:
    return Contents([column_of("column 1", np.loadtxt(path, delimiter=",", ndmin=1))])
