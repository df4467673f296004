"""Tables of numbers as people and spreadsheets save them."""

import csv
import re
import statistics
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from .errors import InputError

MAX_TABLE_BYTES = 2**20

_NUMBER = re.compile(r"[+-]?(?:\d[\d.,]*|[.,]\d+)(?:e[+-]?\d+)? ?(?:nm|%)?", re.IGNORECASE)
_SPOILT = re.compile(r"(^|\s)[\d.,]{1,30}$|^([+-]?inf(inity)?|nan|n/a|#.*)$", re.IGNORECASE)
_ENDS_IN_NUMBERS = re.compile(r"^[\s;,\"']*[+-]?[.,]?\d|[;,\t]\d[\d.,]{0,30}$")
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Table:
    """The numbers in each row, by line, and the names above their columns if there are any."""

    header: list[str]
    rows: dict[int, list[float]]


def read_table(path: Path) -> Table:
    """Read past titles, comments and columns of notes, with any usual delimiter and either decimal mark."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over the size limit of {MAX_TABLE_BYTES >> 20} MiB; shorten it.")
    text = unicodedata.normalize("NFKC", path.read_text(encoding="utf-8-sig", errors="replace"))
    lines = {
        number: re.sub(" +", " ", line).replace("−", "-").strip(" []")
        for number, line in enumerate(text.splitlines(), 1)
        if not re.match(r"\s*#(?![A-Z/0]+[!?]|N/A)", line)  # a comment, unlike a spreadsheet's #DIV/0!
    }
    delimiter = _delimiter([line for line in lines.values() if _ENDS_IN_NUMBERS.search(line)])
    header, rows = _split(path, {n: cells for n, line in lines.items() if (cells := _cells(line, delimiter))})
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


def _split(path: Path, lines: dict[int, list[str]]) -> tuple[list[str], dict[int, list[str]]]:
    """The header and the rows, both without the columns of words."""
    numeric = {
        number: tuple(index for index, cell in enumerate(cells) if _NUMBER.fullmatch(cell))
        for number, cells in lines.items()
    }
    if not any(numeric.values()):
        raise InputError(f"{path} holds no rows of numbers; save it as CSV in UTF-8.")
    columns = statistics.mode(found for found in reversed(numeric.values()) if found)
    header: list[str] = []
    rows: dict[int, list[str]] = {}
    for position, (number, cells) in enumerate(lines.items()):
        if numeric[number] == columns or len(numeric[number]) == len(cells):
            if not rows and position > 1 and len(header) == len(cells) and any(map(_SPOILT.search, header)):
                raise _not_numbers(path, list(lines)[position - 1], header)  # a first row, not a header
            rows[number] = [cells[index] for index in numeric[number]]
        elif rows:
            raise _not_numbers(path, number, cells)
        else:
            header = cells
    return [header[index] for index in columns] if len(header) > columns[-1] else [], rows


def _not_numbers(path: Path, line: int, cells: list[str]) -> InputError:
    word = next(cell for cell in [*cells, ""] if not _NUMBER.fullmatch(cell))
    return InputError(f"{path}, line {line}: {word[:40]!r} is not a number; correct or remove it.")


def _delimiter(lines: list[str]) -> str:
    last = lines[-1] if lines else ""
    for delimiter in ";\t|":
        if delimiter in last:
            return delimiter
    return " " if re.fullmatch(r"(?!.*, )[\d.,eE+ -]*", last) and " " in last else ","


def _cells(line: str, delimiter: str) -> list[str]:
    if '"' in line and len(line) < csv.field_size_limit():
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = line.split(delimiter)
    return [stripped for cell in cells if (stripped := cell.strip(" \t'"))]


def _value(cell: str) -> float:
    digits = cell.lower().removesuffix("nm").removesuffix("%")
    if "," in digits and "." in digits:  # the first groups thousands
        digits = digits.replace(min(",.", key=digits.index), "")
    return float(digits.replace(",", ".")) / (100 if cell.endswith("%") else 1)
