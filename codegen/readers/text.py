"""Rows and columns of numbers as spreadsheets, MATLAB and Room EQ Wizard save them."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ancgen.codegen.readers.contents import MAX_CHANNELS, Contents, Unreadable, column_of, is_time_name, take_time_axis
from numpy.typing import NDArray

MAX_BYTES = 2 << 30
HEAD_LINES = 1000

_NUMBER = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
_COMMENT = re.compile(r"^[ \t]*[*%].*|(?:(?<!\S)#(?![A-Z/0]+[!?]|N/A)|//).*", re.MULTILINE)
_RATE = re.compile(
    r"(?<![a-z])(?:fs|sampl(?:e|ing)[ _]?(?:rate|frequency))[^a-z\d]*(?:hz[^a-z\d]*)?(\d+(?:\.\d+)?) ?(k?)",
    re.IGNORECASE,
)
_REW_INTERVAL = re.compile(r"(\S+)\s*//\s*sample interval", re.IGNORECASE)
_REW_DATA_START = re.compile(r"\*\s*data start", re.IGNORECASE)
_SPECTRUM = re.compile(r"freq.*(spl|phase|magnitude|db)", re.IGNORECASE)


class Dialect(NamedTuple):
    separator: str | None  # None: any white space
    decimal_comma: bool


def read_text(path: Path) -> Contents:
    if path.stat().st_size > MAX_BYTES:
        raise Unreadable(f"is over {MAX_BYTES >> 30} GB of text; save it as WAV")
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            head = list(itertools.islice(file, HEAD_LINES))
            if any("\0" in line for line in head):
                raise Unreadable("is not UTF-8 text; save it as UTF-8 text or CSV, or as .wav, .mat or .npy")
            start, dialect = _find_data(head)
            table = _table(head[start:], file, start, dialect)
    except csv.Error as error:
        raise Unreadable(f"is not a table of numbers ({error}); export it again") from error
    return _contents(table, head[:start], dialect)


def _cells(line: str, dialect: Dialect) -> list[str]:
    if dialect.separator is None:
        return line.replace('"', " ").split()
    return [cell.strip() for cell in next(csv.reader([line.strip("\n")], delimiter=dialect.separator), [])]


def _bare(text: str) -> str:
    """Without comments and the typography that word processors add."""
    if any(mark in text for mark in "#/*%"):
        text = _COMMENT.sub("", text)
    return text.replace("\u2212", "-").replace("\xa0", " ").replace("[", " ").replace("]", " ")


def _find_data(head: list[str]) -> tuple[int, Dialect]:
    """The first line of the table, and how the table is written."""
    after_marker = next((i + 1 for i, line in enumerate(head) if _REW_DATA_START.match(line)), 0)
    numeric = {}
    for index in range(after_marker, len(head)):
        line = _bare(head[index])
        words = re.findall(r"[^\s;|,\"]+", line)
        if words and all(map(_NUMBER.fullmatch, words)):
            numeric[index] = line
    if not numeric:
        raise Unreadable("holds no row or column of numbers; export the samples again")
    return next(iter(numeric)), _dialect(list(numeric.values()))


def _dialect(lines: list[str]) -> Dialect:
    text = "".join(lines)
    for separator in ";|":
        if re.search(rf"[^\s{separator}]\s*[{separator}]+[ \t]*[^\s{separator}]", text):
            return Dialect(separator, "," in text)
    if ";" in text:  # only at the ends of lines
        return Dialect(";", "," in text) if "." not in text else Dialect("," if "," in text else None, False)
    spaced = Dialect("\t" if "\t" in text and not re.search(r"\d +[-+\d.]", text) else None, "," in text)
    if "," not in text:
        return spaced
    if re.search(r'"[^",]*\d,\d[^",]*"', text) and "." not in text:
        return Dialect(",", True)
    words = text.replace('"', " ").split()
    if "." in text or not all(_NUMBER.fullmatch(word) and word[0] != "," != word[-1] for word in words):
        return Dialect(",", False)
    if len(words) > len(lines) or _is_one_column(words):
        return spaced
    return Dialect(",", False)


def _is_one_column(lines: list[str]) -> bool:
    """Whether lines like 0,25 hold one number with a decimal comma rather than two whole numbers."""
    pairs = [line.partition(",") for line in lines]
    if any(not comma or before == "-0" or re.match(r"0\d|.*[eE]", after) for before, comma, after in pairs):
        return True
    if all(int(pair[0]) == int(pairs[0][0]) + index for index, pair in enumerate(pairs)) and len(pairs) > 2:
        return False
    if sum(before == "0" for before, _, _ in pairs) > len(pairs) / 2:
        return True
    raise Unreadable(
        f'is ambiguous: "{lines[0]}" may be two columns or a decimal comma. Save it with decimal points or semicolons'
    )


def _table(first: list[str], rest: io.TextIOWrapper, skipped: int, dialect: Dialect) -> NDArray[np.float64]:
    parts: list[NDArray[np.float64]] = []
    line_number = skipped + 1
    for lines in itertools.chain([first], iter(lambda: rest.readlines(1 << 22), [])):
        width = parts[0].shape[1] if parts else None
        part = _parse_quickly(lines, dialect)
        if part is None or part.shape[1] != (width or part.shape[1]):
            part = np.array(list(_parse_carefully(lines, line_number, dialect, width)))
        if len(part):
            parts.append(part)
        line_number += len(lines)
    return np.concatenate(parts)


def _parse_quickly(lines: list[str], dialect: Dialect) -> NDArray[np.float64] | None:
    """numpy's parser, for a stretch that is nothing but a table."""
    if not lines[0].strip() or dialect == (",", True):
        return None
    if dialect.decimal_comma:
        text = "".join(lines)
        if "." in text:
            return None
        lines = text.replace(",", ".").splitlines()
    try:
        return np.loadtxt(lines, delimiter=dialect.separator, comments=None, ndmin=2)
    except ValueError:
        return None


def _parse_carefully(lines: list[str], first: int, dialect: Dialect, width: int | None) -> Iterator[list[float]]:
    """Passes over comments, blank rows and empty margins; names the line of anything else."""
    for line_number, line in enumerate(lines, first):
        cells = _cells(_bare(line).rstrip().rstrip(";"), dialect)
        filled = [index for index, cell in enumerate(cells) if cell]
        if not filled:
            continue
        cells = cells[filled[0] : filled[-1] + 1]
        for cell in cells:
            if not _NUMBER.fullmatch(cell) or ("." if dialect.decimal_comma else ",") in cell:
                raise Unreadable(
                    f'has "{cell[:40]}" on line {line_number}, where a number belongs; correct or remove it'
                )
        width = width or len(cells)
        if len(cells) != width:
            raise Unreadable(f"has {len(cells)} values on line {line_number} and {width} above it; make the rows equal")
        yield [float(cell.replace(",", ".")) for cell in cells]


def _contents(table: NDArray[np.float64], above: list[str], dialect: Dialect) -> Contents:
    contents = Contents(sample_rate=_stated_rate("".join(above)))
    names = _header(above, dialect, table.shape[1])
    if len(table) > 1 and any(map(_SPECTRUM.search, above[-2:])) and table.shape[1] > 1:
        raise Unreadable("is a frequency response; export the impulse response instead")
    side = "column"
    if len(table) == 1 or (table.shape[1] > len(table) and not names):
        table, side, names = table.T, "row", []
    if table.shape[1] > MAX_CHANNELS:
        raise Unreadable(f"has more than {MAX_CHANNELS} signals; keep the one you need")
    names = names or [f"{side} {index + 1}" for index in range(table.shape[1])]
    for index, (name, values) in enumerate(zip(names, table.T, strict=True)):
        may_be_time = len(names) > 1 and (not contents.candidates or is_time_name(name))
        is_last_hope = index == len(names) - 1 and not contents.candidates
        if is_last_hope or not (may_be_time and take_time_axis(contents, name, values)):
            contents.candidates.append(column_of(name, values))
    return contents


def _header(above: list[str], dialect: Dialect, width: int) -> list[str]:
    """The nearest line above the table that has a different name for each column."""
    for line in reversed([line for line in above if line.strip(" \t\n;,")][-2:]):
        for separator in (dialect.separator, ",", "\t"):
            cells = [cell for cell in _cells(line.lstrip("#%*/ "), Dialect(separator, False)) if cell]
            if len(set(cells)) == len(cells) == width:
                return cells
    return []


def _stated_rate(text: str) -> float | None:
    if (interval := _REW_INTERVAL.search(text)) and (seconds := float(interval[1].replace(",", "."))) > 0:
        return round(1 / seconds, 3)
    stated = _RATE.search(text)
    return float(stated[1]) * (1000 if stated[2] else 1) if stated else None
