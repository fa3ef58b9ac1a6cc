"""Templates to text. Nothing here touches the disk."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from ancgen import templates
from ancgen.codegen.version import VERSION


def c_float(value: float) -> str:
    """The shortest C literal that reads back as the same float32."""
    return str(np.float32(value)) + "f"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(templates.__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["c_float"] = c_float
    environment.globals["version"] = VERSION
    return environment


def render(template_name: str, **context: Any) -> str:
    return _environment().get_template(template_name).render(template=template_name, **context)
