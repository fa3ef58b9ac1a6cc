"""Lay the package out as it installs, in symbolic links, for tools that cannot follow pyproject's package-dir."""

import os
import sys
import tomllib
from pathlib import Path


def main(view: Path) -> None:
    root = Path(__file__).resolve().parents[1]
    folders = tomllib.loads((root / "pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"]
    targets = {path.name: path for path in (root / folders.pop("ancgen")).iterdir() if path.name != "__pycache__"}
    targets |= {name.removeprefix("ancgen."): root / folder for name, folder in folders.items()}
    package = view / "ancgen"
    package.mkdir(parents=True, exist_ok=True)
    for link in package.iterdir():
        if link.is_symlink():
            link.unlink()
    for name, target in targets.items():
        os.symlink(target, package / name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
