"""Turns an exception into one line for the operator."""

import os.path

from componentize_py_types import Err

import policy
from nodeward_settings import SettingsError

# Together they stay under 400 bytes, so that the host's own cut spares the place.
_CAUSE_BYTES = 300
_PLACE_BYTES = 80

_PROJECT = os.path.dirname(policy.__file__) + "/"


def describe(error: BaseException) -> str:
    """The cause, then the innermost place in the author's files."""
    cause = _shorten(_cause(error), _CAUSE_BYTES)
    place = _place(error)
    return f"{cause} ({_shorten(place, _PLACE_BYTES)})" if place else cause


def _cause(error: BaseException) -> str:
    name = type(error).__name__
    try:
        message = str(error.value if isinstance(error, Err) else error)
    except Exception:
        return name
    if isinstance(error, Err | SettingsError):
        return message
    if isinstance(error, ModuleNotFoundError):
        message += "; import it at the top of policy.py, so that the build includes it"
    return f"{name}: {message}" if message else name


def _place(error: BaseException) -> str | None:
    # The traceback module would look for source files, which a component does not have.
    place = None
    entry = error.__traceback__
    while entry:
        file = entry.tb_frame.f_code.co_filename
        if file.startswith(_PROJECT):
            place = f"{file.removeprefix(_PROJECT)}:{entry.tb_lineno}"
        entry = entry.tb_next
    return place


def _shorten(text: str, size: int) -> str:
    line = " ".join(text[: 2 * size].split()).encode(errors="replace")
    return line[:size].decode(errors="ignore") + ("..." if len(line) > size else "")
