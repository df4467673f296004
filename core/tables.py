"""Tables of numbers as people and spreadsheets save them."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

from .errors import InputError

MAX_TABLE_BYTES = 4 * 2**20

_NUMBER = re.compile(r"([+-]?(?:\d[\d.,]*|[.,]\d+)(?:e[+-]?\d+)?) ?(nm|%)?", re.IGNORECASE)
_STARTS_WITH_NUMBER = re.compile(r"[\s;,\"'\[]*[+-]?[.,]?\d")
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Table:
    """The rows of numbers, by line, and the cells of the last line of words above them."""

    header: list[str]
    rows: dict[int, list[float]]


def read_table(path: Path) -> Table:
    """Read past titles, comments and empty cells, with any usual delimiter and either decimal mark."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over the {MAX_TABLE_BYTES >> 20} MiB limit for a table; shorten it.")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    lines = [" ".join(re.split(r"[^\S\t]+", line)).strip(" []") for line in text.splitlines()]
    delimiter = _delimiter([line for line in lines if _STARTS_WITH_NUMBER.match(line)])
    header: list[str] = []
    rows: dict[int, list[str]] = {}
    for number, line in enumerate(lines, 1):
        cells = _cells(line.replace("−", "-"), delimiter)
        wrong = [cell for cell in cells if not _NUMBER.fullmatch(cell)]
        if not cells or cells[0].startswith("#"):
            continue
        if not wrong:
            rows[number] = cells
        elif not rows and (cells[0] in wrong or len(cells) == 1):
            header = cells
        else:
            raise InputError(
                f"{path}, line {number}: {wrong[0][:40]!r} is not a number; correct or remove it."
            )
    if not rows:
        raise InputError(f"{path} holds no rows of numbers; save it as CSV in UTF-8.")
    commas = [(number, cell) for number, cells in rows.items() for cell in cells if "," in cell]
    if commas and delimiter != ";" and all(_THOUSANDS.fullmatch(cell) for _, cell in commas):
        raise InputError(
            f"{path}, line {commas[0][0]}: the comma in {commas[0][1]} may mark decimals or thousands; "
            "write the numbers with decimal points and no grouping."
        )
    values = {}
    for number, cells in rows.items():
        try:
            values[number] = [_value(cell) for cell in cells]
        except ValueError:
            raise InputError(f"{path}, line {number}: write its numbers plainly, like 1234.5.") from None
    return Table(header, values)


def _delimiter(lines: list[str]) -> str:
    for delimiter in ";\t|":
        if lines and delimiter in lines[-1]:
            return delimiter
    return " " if lines and re.search(r"\d \d", lines[-1]) else ","


def _cells(line: str, delimiter: str) -> list[str]:
    # Only a quoted line needs the csv module, which refuses very long fields.
    quoted = '"' in line and len(line) < csv.field_size_limit()
    cells = (
        next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        if quoted
        else line.split(delimiter)
    )
    return [stripped for cell in cells if (stripped := cell.strip(" \t'"))]


def _value(cell: str) -> float:
    digits = cell.lower().removesuffix("nm").removesuffix("%")
    if "," in digits and "." in digits:  # the first groups thousands
        digits = digits.replace(min(",.", key=digits.index), "")
    return float(digits.replace(",", ".")) / (100 if cell.endswith("%") else 1)
