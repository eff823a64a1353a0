"""The component's entry: it exports the author's policy as the hook that the world asks for."""

import gc
import sys
from collections.abc import Callable
from types import CoroutineType
from typing import Any, Self

from componentize_py_types import Err
from nodeward.imports.host import Context

import nodeward_arguments  # noqa: F401 (it must run before the policy imports `log`)
import policy
from nodeward_errors import describe
from nodeward_settings import parse


class NodewardHook:
    """componentize-py wants a class for the interface, though it has no functions."""


class Policy:
    _authored: Any

    @classmethod
    def load(cls, settings: str, context: Context) -> Self:
        loaded = cls()
        _call(loaded._load, settings, context)
        return loaded

    def decide(self, request: object, answer: object) -> None:
        _call(lambda: self._authored.decide(request, answer))

    def _load(self, settings: str, context: Context) -> object:
        parsed = parse(settings, policy.Settings)
        self._authored = policy.Policy()
        return self._authored.load(parsed, context)


def _call(function: Callable[..., object], *arguments: object) -> None:
    """The bindings return an `Err` as the error, but trap on any other exception."""
    try:
        if not isinstance(result := function(*arguments), CoroutineType):
            return
        result.close()
        message = f"{result.__name__} must not be async"
    except BaseException as error:
        message = describe(error)
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
    # Out here the traceback is gone, so its frames drop their handles within this call.
    raise Err(message)


# This runs at build time. It spares every call the fuel to scan what the imports made.
gc.freeze()
