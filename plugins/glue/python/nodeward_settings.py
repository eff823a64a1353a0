"""Reads the settings into the policy's dataclass, so that no mistake is ignored."""

import json
from dataclasses import MISSING, fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints


class _Float(float):
    """Remembers its spelling, since 1.10 is not "1.1"."""

    spelling: str


def _float(spelling: str) -> _Float:
    number = _Float(spelling)
    number.spelling = spelling
    return number


_KINDS: dict[object, str] = {
    NoneType: "null",
    bool: "a boolean",
    int: "a whole number",
    float: "a number",
    _Float: "a number",
    str: "a string",
    list: "a list",
    dict: "a map",
}


class SettingsError(Exception):
    def __init__(self, path: str, problem: str) -> None:
        super().__init__(
            f"settings.yaml: {path}: {problem}" if path else f"settings.yaml: {problem}"
        )


def parse(text: str, settings_class: type) -> Any:
    """A field `min_cpus` is the key `minCpus`. One with no default is required.

    A field is a bool, int, float, str, list, dict with str keys, Literal, dataclass or Any,
    or a union of these and None. A number or a boolean will do for a str.
    """
    if not is_dataclass(settings_class):
        raise TypeError("Settings must be a dataclass")
    return _convert(json.loads(text, parse_float=_float), settings_class, "")


def _convert(value: Any, hint: Any, path: str) -> Any:
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if hint is Any:
        return value
    if origin in (Union, UnionType):
        return _first_fit(value, arguments, path)
    if origin is Literal:
        if not any(type(value) is type(choice) and value == choice for choice in arguments):
            raise SettingsError(path, f"expected one of: {', '.join(map(str, arguments))}")
        return value

    kind = dict if is_dataclass(origin) else origin
    if kind not in _KINDS or (origin is dict and arguments and arguments[0] is not str):
        raise TypeError(f"the setting {path} cannot have the type {hint}")
    if kind is float and type(value) in (int, _Float):
        return float(value)
    if kind is str and isinstance(value, int | float):
        return value.spelling if isinstance(value, _Float) else json.dumps(value)
    if type(value) is not kind:
        raise SettingsError(path, f"expected {_KINDS[kind]}, found {_KINDS[type(value)]}")
    if is_dataclass(origin):
        return _fill(value, origin, path)
    if arguments and isinstance(value, list):
        return [_convert(item, arguments[0], f"{path}[{i}]") for i, item in enumerate(value)]
    if arguments and isinstance(value, dict):
        return {key: _convert(item, arguments[1], f"{path}.{key}") for key, item in value.items()}
    return value


def _first_fit(value: Any, hints: tuple[Any, ...], path: str) -> Any:
    errors = []
    # A str takes any number, so it gets the last turn.
    for hint in sorted(hints, key=lambda hint: (hint is NoneType, hint is str)):
        try:
            return _convert(value, hint, path)
        except SettingsError as error:
            errors.append(error)
    raise errors[0]


def _fill(given: dict[str, Any], target: Any, path: str) -> Any:
    known = {_camel_case(field.name): field for field in fields(target) if field.init}
    for key in given:
        if key not in known:
            choices = f"expected one of: {', '.join(known)}" if known else "there are none"
            raise SettingsError(path, f"unknown field `{key}`, {choices}")

    hints = get_type_hints(target)
    values = {}
    for key, field in known.items():
        if key in given:
            place = f"{path}.{key}" if path else key
            values[field.name] = _convert(given[key], hints[field.name], place)
        elif field.default is MISSING and field.default_factory is MISSING:
            raise SettingsError(path, f"missing field `{key}`")
    return target(**values)


def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word[:1].upper() + word[1:] for word in rest)
