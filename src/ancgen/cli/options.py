"""Options of the commands that work on a generated project."""

from pathlib import Path
from typing import Annotated

import typer

ProjectDir = Annotated[
    Path | None,
    typer.Option("--out", metavar="DIR", help="The PlatformIO project.", show_default="build/<name> beside the spec"),
]
Target = Annotated[
    str,
    typer.Option("--on", metavar="TARGET", help="host, emulator, renode, a serial port, or board to search for one."),
]
