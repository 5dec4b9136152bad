"""Rows between the driver protocol's JSON and the values that pyfluss takes and gives."""

from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import Any

# A column, or a part of one, as the protocol describes it.
Field = dict[str, Any]

EPOCH = datetime(1970, 1, 1)
MICROSECOND = timedelta(microseconds=1)
FINEST_PRECISION = 6


def parts(field: Field) -> list[Field]:
    return [field["element"]] if "element" in field else field.get("entry", field.get("fields", []))


def is_too_fine(field: Field) -> bool:
    """A `datetime` has no nanoseconds."""
    own = field["type"].startswith("timestamp") and field["precision"] > FINEST_PRECISION
    return own or any(map(is_too_fine, parts(field)))


def epoch(field: Field) -> datetime:
    return EPOCH.replace(tzinfo=timezone.utc) if field["type"] == "timestamp-ltz" else EPOCH


def value(field: Field, cell: Any) -> Any:
    kind = field["type"]
    if cell is None:
        return None
    if kind == "decimal":
        return Decimal(f"{cell}e-{field['scale']}")
    if kind in ("binary", "bytes"):
        return bytes.fromhex(cell)
    if kind == "date":
        return EPOCH.date() + timedelta(days=cell)
    if kind == "time":
        return (EPOCH + timedelta(milliseconds=cell)).time()
    if kind.startswith("timestamp"):
        return epoch(field) + cell // 1000 * MICROSECOND
    if kind == "array":
        return [value(field["element"], element) for element in cell]
    if kind == "map":
        return [tuple(map(value, field["entry"], pair)) for pair in cell]
    if kind == "row":
        return row(field["fields"], cell)
    return cell


def row(fields: list[Field], cells: list[Any]) -> dict[str, Any]:
    return {field["name"]: value(field, cell) for field, cell in zip(fields, cells)}


def cell(field: Field, found: Any) -> Any:
    kind = field["type"]
    if isinstance(found, Decimal):
        numerator, denominator = found.as_integer_ratio()
        return str(numerator * 10 ** field["scale"] // denominator)
    if isinstance(found, bytes):
        return found.hex()
    if isinstance(found, datetime):
        return (found - epoch(field)) // MICROSECOND * 1000
    if isinstance(found, date):
        return (found - EPOCH.date()).days
    if isinstance(found, time):
        return (datetime.combine(EPOCH, found) - EPOCH) // MICROSECOND // 1000
    if found is None or not parts(field):
        return found
    if kind == "array":
        return [cell(field["element"], element) for element in found]
    if kind == "map":
        return [list(map(cell, field["entry"], pair)) for pair in found]
    return json(field["fields"], found)


def json(fields: list[Field], found: dict[str, Any]) -> list[Any]:
    return [cell(field, found[field["name"]]) for field in fields]
