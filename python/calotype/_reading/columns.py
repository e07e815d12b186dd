"""Makes targets of a table's cells, of JSON Lines, of Parquet's columns, or of shards' members."""

import io
import json
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from calotype import _core
from calotype._arrays import Array
from calotype._options import path_text
from calotype._reading.source_paths import is_parquet
from calotype._reading.targets import Targets
from calotype.errors import BadDataError, printable

Where = Callable[[int], str]
"""Names a row of one column, for an error."""

_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
# A code such as 007, or one too long for a number.
_CODE = re.compile(r"0\d+|\d{19,}")
_LIST_OF_NUMBERS = re.compile(r"\[[-+\d.e, ]+\]")
_TRUTHS = {"true": 1, "false": 0}
_GAPS = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-"}
_CELLS_THAT_SHOW_THE_KIND = 1000
_TEXT_SUFFIXES = ("txt", "text", "caption", "transcript")


def _text(data: bytes) -> str:
    return data.decode("utf-8-sig").strip()


def _array(data: bytes) -> Any:
    return np.load(io.BytesIO(data))


@dataclass
class Texts(Sequence[Any]):
    """Millions of captions in one block, each decoded when it is needed."""

    data: bytes
    ends: Array
    decode: Callable[[bytes], Any] = _text

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, k: Any) -> Any:
        return self.decode(self.data[self.ends[k - 1] if k % len(self) else 0 : self.ends[k]])

    def check(self, where: Where) -> None:
        for k in range(len(self)):
            try:
                self[k]
            except (ValueError, EOFError) as error:
                raise BadDataError(f"{where(k)} cannot be read: {error}") from None


@dataclass
class _Records(Sequence[dict[str, Any]]):
    columns: dict[str, Any]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, k: Any) -> Any:
        return {name: column[k] for name, column in self.columns.items()}


class Found:
    """What the library has read for each image. `lines` and `files` are a table's."""

    def __init__(
        self, texts: Any, lines: Any, files: Any, json_lines: bytes, has_semicolons: bool
    ) -> None:
        self.texts = [Texts(data, ends.numpy()) for data, ends in texts]
        self.lines: Array = lines.numpy()
        self.files: Array = files.numpy()
        self.json_lines = json_lines
        self.has_semicolons = has_semicolons


def _numbers(values: list[Any], where: Where) -> Array:
    """As int64 or float32."""
    array = np.array(values)
    if array.dtype.kind in "biu" and array.dtype != np.uint64:
        return array.astype(np.int64)
    with np.errstate(over="ignore"):
        array = array.astype(np.float32)
    if not (is_finite := np.isfinite(array).reshape(len(array), -1).all(1)).all():
        raise BadDataError(f"{where(int(is_finite.argmin()))} is missing, or is no finite number")
    return array


def _number_in(cell: str) -> float | None:
    if not _NUMBER.fullmatch(cell):
        return _TRUTHS.get(cell.lower())
    plain = cell.replace("\N{MINUS SIGN}", "-").replace(",", ".")
    return int(plain) if plain.lstrip("+-").isdigit() else float(plain)


def _as_texts(cells: Texts, where: Where) -> Any:
    if (lengths := np.diff(cells.ends, prepend=0)).min() == 0:
        raise BadDataError(f"{where(int(lengths.argmin()))} is missing")
    # pandas writes a list as Python does.
    if _LIST_OF_NUMBERS.fullmatch(cells[0]):
        lists = Texts(cells.data, cells.ends, json.loads)
        lists.check(where)
        return _of_values(list(lists), where)
    return cells


def _of_cells(cells: Texts, where: Where, has_decimal_commas: bool = False) -> Any:
    """Numbers if most cells are, and otherwise texts."""
    cells.check(where)
    spread = (cells[k] for k in range(0, len(cells), len(cells) // _CELLS_THAT_SHOW_THE_KIND + 1))
    filled = [cell for cell in spread if cell.lower() not in _GAPS]
    if 2 * sum(_number_in(cell) is not None for cell in filled) < len(filled):
        return _as_texts(cells, where)
    every = list(cells)
    different = set(every)
    has_points = any("." in cell for cell in different)
    has_gaps = any(cell.lower() in _GAPS for cell in different)
    if any(map(_CODE.fullmatch, different)) and not (has_points or has_gaps):
        return _as_texts(cells, where)
    numbers = {cell: _number_in(cell) for cell in different}
    with_commas = {cell for cell in different if "," in cell}
    is_in_doubt = (
        not has_decimal_commas or has_points or all(map(_THOUSANDS.fullmatch, with_commas))
    )
    for k, cell in enumerate(every):
        if numbers[cell] is None:
            fault = (
                f"is {cell[:40]!r} among numbers; targets= takes texts" if cell else "is missing"
            )
            raise BadDataError(f"{where(k)} {fault}")
        if is_in_doubt and cell in with_commas:
            raise BadDataError(
                f"{where(k)} is {cell}, whose comma may mark decimals, thousands or a list; write "
                "numbers with a decimal point, and several labels in a column each"
            )
    return _numbers([numbers[cell] for cell in every], where)


def _kind_of(value: Any) -> str:
    return "number" if isinstance(value, int | float) else type(value).__name__


def _of_values(values: list[Any], where: Where, may_be_ragged: bool = False) -> Any:
    """Numbers, and lists of numbers of one length, become an array."""
    kind = _kind_of(values[0])
    for k, value in enumerate(values):
        if value is None or (isinstance(value, float) and math.isnan(value)):
            raise BadDataError(f"{where(k)} is missing")
        if _kind_of(value) != kind:
            raise BadDataError(f"{where(k)} is a {_kind_of(value)}, but the first is a {kind}")
    if kind == "number":
        return _numbers(values, where)
    members = {_kind_of(each) for value in values for each in value} if kind == "list" else set()
    if members - {"NoneType"} != {"number"}:
        return values
    odd = next((k for k, value in enumerate(values) if len(value) != len(values[0])), None)
    if odd is None:
        return _numbers(values, where)
    if may_be_ragged:
        return values
    raise BadDataError(
        f"{where(odd)} has {len(values[odd])} numbers, but the first has {len(values[0])}; for "
        "lists of any length, use targets= and a collate_fn"
    )


def _from_table(names: list[str], found: Found, table: str) -> list[Any]:
    def where(name: str) -> Where:
        return lambda k: f"{table}: the {name!r} on line {found.lines[k]}"

    if not found.json_lines:
        return [
            _of_cells(cells, where(name), found.has_semicolons)
            for name, cells in zip(names, found.texts, strict=True)
        ]
    lines = found.json_lines.splitlines()
    values: list[list[Any]] = [[] for _ in names]
    for line in found.lines.tolist():
        record = json.loads(lines[line - 1])
        for name, column in zip(names, values, strict=True):
            column.append(record.get(name))
    return [_of_values(column, where(name)) for name, column in zip(names, values, strict=True)]


def _from_parquet(name: str, paths: list[str]) -> Any:
    from calotype._reading.parquet import read_column

    parts = [read_column(path, name) for path in paths]
    starts = np.cumsum([0, *map(len, parts)])

    def where(k: int) -> str:
        file = int(np.searchsorted(starts, k, "right")) - 1
        return f"{printable(paths[file])}: the {name!r} in row {k - starts[file]}"

    return _of_values([value for part in parts for value in part], where, may_be_ragged=True)


def _from_sidecars(suffix: str, members: Texts, images: _core.Images) -> Any:
    def where(k: int) -> str:
        return f"{printable(images.path(k))}: its .{suffix}"

    kind = suffix.rpartition(".")[2].lower()
    if kind not in ("json", "npy", *_TEXT_SUFFIXES):
        return _of_cells(members, where)
    decoders: dict[str, Callable[[bytes], Any]] = {"json": json.loads, "npy": _array}
    members.decode = decoders.get(kind, _text)
    members.check(where)
    is_plain_json = kind == "json" and not isinstance(members[0], dict)
    return _of_values(list(members), where, may_be_ragged=True) if is_plain_json else members


def _first_lines(values: Array, found: Found, table: str) -> Array:
    """An image may have several captions, but only one set of numbers."""
    _, firsts, file_of = np.unique(found.files, return_index=True, return_inverse=True)
    differs = (values != values[firsts[file_of]]).reshape(len(values), -1).any(1)
    if differs.any():
        later = int(differs.argmax())
        raise BadDataError(
            f"{table}: lines {found.lines[firsts[file_of[later]]]} and {found.lines[later]} give "
            "one image different numbers; keep one line for each image"
        )
    return firsts


def targets_of(
    names: list[str],
    is_list: bool,
    found: Found,
    images: _core.Images,
    paths: list[str],
    table: Any,
) -> tuple[Targets, Array | None]:
    """Also returns the positions to keep, if some are mere repeats."""
    in_parquet = [path for path in paths if is_parquet(path)]
    if table is not None:
        table = printable(path_text(table))
        columns = _from_table(names, found, table)
    elif not in_parquet:
        columns = [_from_sidecars(*each, images) for each in zip(names, found.texts, strict=True)]
    elif in_parquet == paths:
        columns = [_from_parquet(name, paths) for name in names]
    else:
        raise ValueError("columns cannot come from Parquet files and from other sources at once")

    values: Any = columns[0]
    if is_list and all(isinstance(column, np.ndarray) for column in columns):
        values = np.hstack([each.reshape(len(each), -1) for each in columns]).astype(np.float32)
    elif len(columns) > 1:
        values = _Records(dict(zip(names, columns, strict=True)))
    if not (np.diff(found.files) == 0).any():
        return Targets(values), None
    if isinstance(values, np.ndarray):
        return Targets(values), _first_lines(values, found, table)
    return Targets(values, files=found.files), None
