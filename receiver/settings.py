"""Validated settings, and what is wrong with them in plain words."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from receiver.errors import InputError, suggestion

Model = TypeVar("Model", bound=BaseModel)


class Strict(BaseModel):
    """Frozen settings that refuse unknown keys, NaN, and `true` as a number."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


class Options(Strict):
    """The keys that every detector takes."""

    refit: bool = Field(False, description="Re-estimate the detected users' channels by LMMSE.")


def validate(model: type[Model], stated: Mapping[str, Any], prefix: str = "") -> Model | dict[str, str]:
    """The settings, or else a sentence for each key at fault. A fault of the whole table has the key ""."""
    try:
        return model.model_validate({name: _as_meant(model, name, value) for name, value in stated.items()})
    except ValidationError as failure:
        by_key: dict[str, list[ErrorDetails]] = {}
        for error in failure.errors():
            by_key.setdefault(str(error["loc"][0]) if error["loc"] else "", []).append(error)
        return {name: _explain(model, prefix + name, stated.get(name), errors) for name, errors in by_key.items()}


def checked(model: type[Model], stated: Mapping[str, Any], owner: str) -> Model:
    """The settings, or an `InputError` that names their owner."""
    if isinstance(settings := validate(model, stated), dict):
        raise InputError(f"{owner}: {'; '.join(settings.values())}")
    return settings


def spelled(value: Any) -> str:
    """A value much as TOML writes it, cut short."""
    text = repr(value) if isinstance(value, float) else json.dumps(value, default=str, ensure_ascii=False)
    return text if len(text) <= 60 else f"{text[:57]}..."


def alternatives(annotation: Any) -> Iterator[Any]:
    """The types and literal values that an annotation is made of."""
    if not get_args(annotation):
        yield annotation
    for part in get_args(annotation):
        yield from alternatives(part)


def _as_meant(model: type[BaseModel], name: str, value: Any) -> Any:
    """Reads 1e5 as a whole number and "QPSK" as "qpsk", which strict validation would not."""
    allowed = list(alternatives(model.model_fields[name].annotation)) if name in model.model_fields else []
    if isinstance(value, float) and value.is_integer() and int in allowed:
        return int(value)
    if isinstance(value, str):
        return next((word for word in allowed if isinstance(word, str) and word.lower() == value.lower()), value)
    return value


def _explain(model: type[BaseModel], key: str, value: Any, errors: list[ErrorDetails]) -> str:
    kind = errors[0]["type"]
    if not errors[0]["loc"]:
        return f"{key.removesuffix('.')}: {_reason(errors)}"
    if kind == "extra_forbidden":
        return f"{key} is not a key here; {suggestion(str(errors[0]['loc'][0]), model.model_fields)}"
    if kind == "missing":
        return f"{key} is missing"
    each = "each entry " if isinstance(errors[0]["loc"][-1], int) else ""
    return f"{key} = {spelled(value)}: {each}{_reason(errors)}"


def _reason(errors: list[ErrorDetails]) -> str:
    """One clause from pydantic's messages, of which a union gives several."""
    reasons = [error["msg"].removeprefix("Value error, ").removeprefix("Input ") for error in errors]
    text = " or ".join(dict.fromkeys(reasons)).replace(" or should be ", " or ")
    return text.replace("a valid integer", "a whole number").replace("valid tuple", "list").replace("a valid ", "a ")
