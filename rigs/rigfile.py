"""From a rig file's YAML to plain dictionaries."""

from pathlib import Path
from typing import Any

import yaml

from ..core import InputError

MAX_BYTES = 65536
MAX_DEPTH = 8


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text, for the schema to convert.

    YAML's own guesses would read the serial number 0123 as 83, `Off` as False and 400:50 as 24050.
    """

    yaml_implicit_resolvers = {  # noqa: RUF012
        start: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(":null")]
        for start, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_rig_file(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the rig {path}: {error.strerror}.") from error
    if len(text) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES // 1024} KiB, too large for a rig; check the name.")
    try:
        _check_nesting(text)
        values = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        remedy = "indent with spaces" if r"'\t'" in str(error.problem) else "correct the YAML"
        raise InputError(f"{path}, line {line}: {error.problem}; {remedy}.") from error
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path} is not plain YAML text; save it as UTF-8.") from error
    if not isinstance(values, dict):
        raise InputError(f"{path} holds no rig; start it with a line such as 'preset: prototype'.")
    return values


def _check_nesting(text: bytes) -> None:
    depth = 0
    for event in yaml.parse(text, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            problem = f"it nests deeper than {MAX_DEPTH} levels"
        elif isinstance(event, yaml.AliasEvent):
            problem = "rigs take no aliases"
        else:
            continue
        raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)  # type: ignore[arg-type]
