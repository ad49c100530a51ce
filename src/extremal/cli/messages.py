"""The library's errors and warnings, in the words of the command."""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields

from ..core.text import printable
from ..files.options import FileError
from .flags import Search
from .method_flags import ArchetypeFlags, FuzzyFlags, MatrixChecks, SparseFlags

_GROUPS = (ArchetypeFlags, FuzzyFlags, MatrixChecks, Search, SparseFlags)
_FLAGS = {f.name: f"--{f.name.replace('_', '-')}" for group in _GROUPS for f in fields(group)} | {
    "n_archetypes": "-k",
    "n_clusters": "--clusters",
    "n_components": "--components",
    "n_nonzero": "--nonzero",
    "n_permutations": "--simplex-test",
    "n_resamples": "--bootstrap",
    "held_out": "--held-out",
    "random_state": "--seed",
}
# Quoted text is the user's. A plain word is a parameter only before "=" or, first, before "must".
_PARAMETER = re.compile(
    r"""(?<!\w)(?:'[^']*'|"[^"]*")"""
    r"""|(?<![\w/\\.-])(?P<name>[a-z]\w*)(?:=(?P<value>[^\s,;:)]*[^\s,;:).])|(?![\w/\\-]|\.\w))"""
)
# "header=2 (--header 2)", as messages about files cite their options.
_BOTH_FORMS = re.compile(r"\b(\w+)(=.*?)? \((--\1(?: .*?)?)\)(?=[ .,:;]|$)")


def reword(message: str) -> str:
    """The library's message with flags in place of parameters, and with rows counted from 1."""
    if message.startswith("--"):  # The command's own.
        return message
    message = re.sub(r"\bin row (\d+)", lambda found: f"in data row {int(found[1]) + 1}", message)
    return _PARAMETER.sub(_as_flag, message)


def _as_flag(found: re.Match[str]) -> str:
    name, value = found["name"], found["value"]
    is_subject = found.start() == 0 and found.string.startswith(" must", found.end())
    if name not in _FLAGS or not (value or "_" in name or is_subject):
        return found[0]
    flag = _FLAGS[name]
    if value == "False":
        return f"--no-{flag[2:]}"
    return flag if value in (None, "True") else f"{flag} {value.strip(chr(34) + chr(39))}"


def explain(error: Exception) -> str:
    """What to tell the user of an error."""
    if isinstance(error, MemoryError):
        detail = f" ({error})" if str(error) else ""
        return f"Out of memory{detail}. Lower the counts, use fewer rows or columns, or --stream."
    if isinstance(error, FileNotFoundError) and error.filename:
        return f"There is no file {error.filename}. Check its name and folder."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}." if error.filename else f"{error.strerror}."
    if isinstance(error, FileError | FileExistsError):
        return _BOTH_FORMS.sub(r"\3", str(error))
    return reword(str(error))


def say(line: str) -> None:
    """Print a remark on stderr, which keeps stdout for the result."""
    print(printable(line), file=sys.stderr)


@contextmanager
def spoken_warnings() -> Iterator[list[str]]:
    """Say each warning once, as it arises, and gather them in the list."""
    said: list[str] = []

    def show(message: Warning | str, *place: object, **more: object) -> None:
        if (text := reword(str(message))) not in said:
            said.append(text)
            say(f"Warning: {text}")

    with warnings.catch_warnings():
        warnings.simplefilter("always")
        # These are addressed to programmers.
        for kind in (DeprecationWarning, PendingDeprecationWarning, FutureWarning, ResourceWarning):
            warnings.simplefilter("ignore", kind)
        warnings.showwarning = show
        yield said
