"""Read `reef.json`, and split text into words that can be compared with a lane's vocabulary."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.notices import Notice
from kei_pipeline.records import REEF_AXIS
from kei_pipeline.roots import REEF_FILE
from kei_pipeline.sources.read_file import read_text
from kei_pipeline.text.tables import InvalidKeyError, parse_json, validate_value_type
from kei_pipeline.text.words import STOP_WORDS, stem
from kei_pipeline.workspace import Workspace

_LANE_KEYS = ("domain", "coord", "vocab", "paths", "rules")

_WORD = re.compile(r"[^\W\d_][^\W_]+")
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_COMPOUND_NAME = re.compile(r"[a-z][A-Z]|[A-Z]{2}[a-z]{2}|[^_]_[^_]")


@dataclass(frozen=True, slots=True)
class DriftLane:
    """One area of the project. The field names are the keys in `reef.json`."""

    domain: str
    """The name of the lane."""
    coord: str
    """Its cell on the dashboard's grid, such as `A,B1`."""
    vocab: str = ""
    paths: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()
    """Rule ids, globs of rule ids, or rules written out as sentences."""
    line: int = 1


@dataclass(frozen=True, slots=True)
class ProjectAreaMap:
    """A map of the project's areas."""

    lanes: tuple[DriftLane, ...] = ()
    standing: tuple[str, ...] = ()
    """The rules that apply in every lane."""
    standing_line: int = 1
    warnings: tuple[Notice, ...] = ()


def load_project_area_map(workspace: Workspace) -> ProjectAreaMap | None:
    """Return the workspace's reef, or None if it has none."""
    path = workspace.locate(REEF_FILE)
    return parse_project_area_map(read_text(path, REEF_FILE)) if path.exists() else None


def parse_project_area_map(text: str) -> ProjectAreaMap:
    """Parse `reef.json`. Unknown keys are allowed, because other tools also write this file."""
    value = parse_json(text, REEF_FILE)
    if not isinstance(value, dict) or not isinstance(value.get("domains"), list):
        raise KeiError('must be an object with a list "domains"', REEF_FILE, 1)
    domain_lines = _find_json_key_lines(text, "domain")
    lanes: dict[str, DriftLane] = {}
    warnings: list[Notice] = []
    for position, entry in enumerate(value["domains"], 1):
        has_name = isinstance(entry, dict) and "domain" in entry
        lane = _parse_lane(entry, next(domain_lines, 1) if has_name else None, position)
        if lane.domain.casefold() in lanes:
            raise KeiError(f"the domain '{lane.domain}' is defined twice", REEF_FILE, lane.line)
        lanes[lane.domain.casefold()] = lane
        warnings += [Notice(REEF_FILE, lane.line, w) for w in _find_lane_warnings(lane, entry)]
    line = next(_find_json_key_lines(text, "standing"), 1)
    standing = _read_json_string_list(value, "standing", line)
    return ProjectAreaMap(tuple(lanes.values()), standing, line, tuple(warnings))


def parse_grid_coordinate(coord: str) -> tuple[int, int] | None:
    """Return the row and column, from 0, of a cell such as `A,B1`. Return None if it is invalid."""
    row, _, column = (part.strip().upper() for part in coord.partition(","))
    if row in REEF_AXIS and column in REEF_AXIS:
        return REEF_AXIS.index(row), REEF_AXIS.index(column)
    return None


def extract_words(text: str) -> Iterator[str]:
    """Yield lowercase words and the parts of `camelCase` or `snake_case` names, not stop words."""
    for name in _WORD.findall(unicodedata.normalize("NFC", text)):
        parts = _CAMEL_CASE_BOUNDARY.split(name)
        for word in map(str.casefold, [name, *parts] if len(parts) > 1 else parts):
            if len(word) > 1 and word not in STOP_WORDS:
                yield word


def extract_stems(text: str) -> set[str]:
    return set(map(stem, extract_words(text)))


def extract_identifiers(text: str) -> set[str]:
    """Return the `camelCase` and `snake_case` names in a text."""
    return set(filter(_COMPOUND_NAME.search, set(re.findall(r"\w{4,}", text))))


def _find_json_key_lines(text: str, key: str) -> Iterator[int]:
    """Yield the line number of each occurrence of a JSON key."""
    for number, line in enumerate(text.split("\n"), 1):
        yield from [number] * line.count(f'"{key}"')


def _parse_lane(entry: Any, line: int | None, position: int) -> DriftLane:
    if line is None or not isinstance(entry["domain"], str) or not entry["domain"].strip():
        raise KeiError(f'entry {position} of "domains" needs a name in "domain"', REEF_FILE, line)
    return DriftLane(
        entry["domain"].strip(),
        ",".join(_read_json_string_list(entry, "coord", line)),
        " ".join(_read_json_string_list(entry, "vocab", line)),
        _read_json_string_list(entry, "paths", line),
        _read_json_string_list(entry, "rules", line),
        line,
    )


def _read_json_string_list(entry: dict[str, Any], key: str, line: int) -> tuple[str, ...]:
    """Return the value of an optional key that is a string or a list of strings."""
    if entry.get(key) is None:
        return ()
    try:
        items = validate_value_type(key, entry[key], tuple)
    except InvalidKeyError as error:
        raise KeiError(error.message, REEF_FILE, line) from None
    return tuple(item.strip() for item in items if item.strip())


def _find_lane_warnings(lane: DriftLane, entry: dict[str, Any]) -> Iterator[str]:
    if parse_grid_coordinate(lane.coord) is None:
        yield (
            f"{lane.domain}: '{lane.coord}' is not a valid coord; "
            f"use a row and a column from {' '.join(REEF_AXIS)}, such as A,B1"
        )
    for key in entry:
        if key not in _LANE_KEYS and (hint := did_you_mean(key, set(_LANE_KEYS) - set(entry))):
            yield f"{lane.domain}: the unknown key '{key}' is ignored{hint}"
