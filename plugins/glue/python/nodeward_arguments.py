"""Makes an argument of the wrong type raise TypeError. The bindings would trap, with no place."""

import pkgutil
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from importlib import import_module
from types import FunctionType
from typing import Any, get_args, get_origin

import nodeward.imports

# Given a name and a value, it raises TypeError unless the value fits.
Check = Callable[[str, Any], None]


def _check_for(hint: Any) -> Check:
    is_optional = type(None) in get_args(hint)
    if is_optional:
        hint = get_args(hint)[0]
    expected = get_origin(hint) or hint
    accepted = (int, float) if expected is float else expected
    fields = _checks_for(hint) if is_dataclass(hint) else {}

    def check(name: str, value: Any) -> None:
        if value is None and is_optional:
            return
        if not isinstance(value, accepted):
            raise TypeError(f"{name} must be {expected.__name__}, not {type(value).__name__}")
        for field, check_field in fields.items():
            check_field(f"{name}.{field}", getattr(value, field))

    return check


def _checks_for(annotated: Any) -> dict[str, Check]:
    hints = annotated.__annotations__
    return {name: _check_for(hint) for name, hint in hints.items() if name != "return"}


def _checked(function: Callable[..., object], is_method: bool) -> Callable[..., object]:
    checks = _checks_for(function)
    if not checks:
        return function

    @wraps(function)
    def call(*values: object, **named: object) -> object:
        for name, value in zip(checks, values[is_method:], strict=False):
            checks[name](name, value)
        for name in named:
            if name in checks:
                checks[name](name, named[name])
        return function(*values, **named)

    return call


def _guard(owner: object, module: str) -> None:
    for name, member in list(vars(owner).items()):
        if name.startswith("_") or getattr(member, "__module__", None) != module:
            continue
        if isinstance(member, FunctionType):
            setattr(owner, name, _checked(member, isinstance(owner, type)))
        elif isinstance(member, type):
            _guard(member, module)


for _interface in pkgutil.iter_modules(nodeward.imports.__path__, "nodeward.imports."):
    _guard(import_module(_interface.name), _interface.name)
