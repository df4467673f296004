import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from ..options import Json, Key, Wavelengths


def info(
    file: Annotated[Path, Argument(help="A cube, frame, recording or calibration.")],
    as_json: Json = False,
    key: Key = None,
    wavelengths: Wavelengths = None,
) -> None:
    """Say what a file holds."""
    from ...core import parse_wavelengths
    from ...core.formats import describe, is_calibration

    if is_calibration(file):
        from ...calibration import describe_file

        facts = describe_file(file)
    else:
        facts = describe(file, key, len(parse_wavelengths(wavelengths)) if wavelengths else None)
    print(json.dumps(facts) if as_json else "\n".join(_lines(facts)))


def _lines(facts: dict[str, Any], indent: str = "") -> Iterator[str]:
    for name, value in facts.items():
        if not isinstance(value, dict):
            yield f"{indent}{name}: {' x '.join(map(str, value)) if name == 'shape' else _text(value)}"
        elif value:
            yield f"{indent}{name}:"
            yield from _lines(value, indent + "  ")


def _text(value: Any) -> str:
    if isinstance(value, list) and len(value) > 8:
        return f"{_text(value[:3])}, ..., {_text(value[-1])} ({len(value)} values)"
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    if isinstance(value, float):
        return f"{value:g}"
    return value if isinstance(value, str) and value.isprintable() else json.dumps(value)
