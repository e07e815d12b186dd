"""Finds a Parquet file's images and labels among its columns."""

import json
from typing import Any

import pyarrow as pa

from calotype.errors import BadDataError

_LABEL_NAMES = ("label", "labels", "cls", "class", "target", "category")
_NOT_LABELS = ("id", "idx", "index", "width", "height", "size", "__")


def features_of(schema: Any) -> dict[str, Any]:
    """What Hugging Face's datasets says of each column, if it wrote the file."""
    try:
        features = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
        return {name: each for name, each in features.items() if isinstance(each, dict)}
    except (KeyError, TypeError, ValueError, AttributeError):
        return {}


def is_binary(kind: Any) -> bool:
    return bool(
        pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind)
    )


def is_text(kind: Any) -> bool:
    if pa.types.is_dictionary(kind):
        return is_text(kind.value_type)
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _holds_images(kind: Any) -> bool:
    if pa.types.is_struct(kind):
        return any(each.name == "bytes" and is_binary(each.type) for each in kind)
    return is_binary(kind)


def _holds_labels(kind: Any) -> bool:
    return bool(
        pa.types.is_integer(kind)
        or pa.types.is_floating(kind)
        or pa.types.is_boolean(kind)
        or is_text(kind)
    )


def _may_be_labels(name: str) -> bool:
    return name.lower().startswith(_LABEL_NAMES) or not name.lower().endswith(_NOT_LABELS)


def column_named(path: str, schema: Any, given: Any, option: str, fitting: list[str]) -> str:
    names: list[str] = schema.names
    by_position = {str(k + 1): name for k, name in enumerate(names)}
    name = given if given in names else by_position.get(str(given))
    if name not in fitting:
        raise ValueError(f"{path}: {option} must be one of the columns {fitting}, not {given!r}")
    return str(name)


def _only(path: str, names: list[str], usual: tuple[str, ...], what: str, option: str) -> str:
    """The one column, or among several the one with a usual name."""
    likely = names if len(names) == 1 else [name for name in names if name.lower() in usual]
    if len(likely) != 1:
        raise BadDataError(f"{path}: any of {names} could hold the {what}; choose with {option}=")
    return likely[0]


def image_column(path: str, schema: Any, given: Any) -> str:
    fitting = [each.name for each in schema if _holds_images(each.type)]
    if not fitting:
        raise BadDataError(f"{path}: none of its columns {schema.names} holds images")
    if given is not None:
        return column_named(path, schema, given, "name_column", fitting)
    features = features_of(schema)
    marked = [name for name in fitting if features.get(name, {}).get("_type") == "Image"]
    return _only(path, marked or fitting, ("image", "img"), "images", "name_column")


def label_column(path: str, schema: Any, given: Any) -> str | None:
    fitting = [each.name for each in schema if _holds_labels(each.type)]
    if given is not None:
        return column_named(path, schema, given, "label_column", fitting)
    features = features_of(schema)
    marked = [name for name in fitting if features.get(name, {}).get("_type") == "ClassLabel"]
    likely = marked or [name for name in fitting if name.lower() in _LABEL_NAMES]
    if likely:
        return _only(path, likely, _LABEL_NAMES[:2], "labels", "label_column")
    if unfit := [
        name
        for name in schema.names
        if name.lower() in _LABEL_NAMES and not _holds_images(schema.field(name).type)
    ]:
        raise BadDataError(
            f"{path}: the column {unfit[0]!r} does not hold one number or text for each image; "
            f"ct.Images reads it with columns={unfit[0]!r}, and classes=[] takes no labels"
        )
    if numbers := [
        each.name
        for each in schema
        if (pa.types.is_integer(each.type) and _may_be_labels(each.name))
        or (is_text(each.type) and each.name.lower().startswith(_LABEL_NAMES))
    ]:
        raise BadDataError(
            f"{path}: no column has a usual name for labels, but {numbers} could hold them; "
            "choose with label_column=, or take no labels with classes=[]"
        )
    return None
