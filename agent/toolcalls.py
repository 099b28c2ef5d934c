"""Plain typed functions as tools: their schemas, and calling them with what a model sent."""

import inspect
import json
import types
import typing
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from . import repeatable
from .types import ToolCall, ToolSchema

Tool = Callable[..., object]
MAX_RESULT = 100_000
REJECTION = "code block"  # in place of a tool's name, in the action that reports an unusable block
_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", list: "array", dict: "object"}


def schema(name: str, tool: Tool) -> ToolSchema:
    """Return a tool's schema, from its signature and docstring."""
    parameters = [
        parameter
        for parameter in inspect.signature(tool, eval_str=True).parameters.values()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]
    return {
        "name": name,
        "description": inspect.getdoc(tool) or name,
        "parameters": {
            "type": "object",
            "properties": {parameter.name: _json_type(parameter.annotation) for parameter in parameters},
            "required": [parameter.name for parameter in parameters if parameter.default is parameter.empty],
        },
    }


def call(
    tools: Mapping[str, Tool],
    schemas: Mapping[str, ToolSchema],
    wanted: ToolCall,
    catch: type[Exception] = Exception,
) -> str:
    """Call a tool and return its result. An error comes back as text, so that the model can try again."""
    name, arguments = wanted["name"], wanted["arguments"]
    if name == REJECTION and isinstance(arguments, dict):
        return f"Error: a code block was not applied. {arguments.get('reason')}"
    if isinstance(arguments, str):
        return f"Error: the arguments were not a valid JSON object{_json_error(arguments)}."
    if name not in tools:
        return f"Error: there is no tool {name!r}. The tools are: {', '.join(tools)}."
    kinds = schemas[name]["parameters"]["properties"]
    try:
        result = tools[name](**{key: _coerce(value, kinds.get(key)) for key, value in arguments.items()})
    except MemoryError:
        raise
    except catch as error:
        return repeatable.clean(f"Error: {type(error).__name__}: {error}"[:MAX_RESULT])
    return ("" if result is None else str(result))[:MAX_RESULT] or "(no output)"


def _json_error(text: str) -> str:
    try:
        json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        return f" ({error})"
    return ""


def _json_type(annotation: Any) -> dict[str, Any]:
    origin, parts = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin in (types.UnionType, typing.Union):
        return _json_type(next(part for part in parts if part is not type(None)))
    if origin is typing.Literal:
        return {**_json_type(type(parts[0])), "enum": list(parts)}
    if origin is list:
        return {"type": "array", "items": _json_type(parts[0] if parts else str)}
    return {"type": _JSON_TYPES.get(origin, "string")}


def _coerce(value: object, kind: dict[str, Any] | None) -> object:
    """Parse a string that should be another type, since small models quote their numbers."""
    if isinstance(value, str) and kind and kind["type"] != "string":
        with suppress(ValueError):
            return json.loads(value)
    return value
