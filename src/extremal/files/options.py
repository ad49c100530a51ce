"""What a user can say about a file, and how messages refer to those options."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ..core.parameters import check_choice, check_count

_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "whitespace": " "}
_SEPARATORS |= {"space": " ", "\\s+": " "}
_MOST_LISTED = 6


class FileError(ValueError):
    """A file cannot be read. The message cites options by `option`, and counts lines from 1."""


@dataclass(frozen=True)
class Options:
    """The keywords of `read_table`, checked and in one form each. None means "work it out"."""

    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    skip: tuple[int, ...] = ()
    missing: tuple[str, ...] = ()
    sheet: str | None = None
    layer: str | None = None
    embedding: str | None = None
    columns: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    label: tuple[str, ...] = ()
    weights: str | None = None
    transpose: bool = False

    @classmethod
    def checked(cls, **given: Any) -> "Options":
        """Options from keywords as `read_table` takes them."""
        given = {name: value for name, value in given.items() if value is not None}
        for name in given.keys() & {"missing", "columns", "exclude", "label"}:
            given[name] = tuple(map(str, _several(given[name])))
        for name in given.keys() & {"sheet", "weights"}:
            given[name] = str(given[name])
        given["skip"] = tuple(check_count("skip", n) for n in _several(given.get("skip", ())))
        if "header" in given:
            header = given["header"]
            given["header"] = check_count(
                "header", int(header) if isinstance(header, bool) else header, minimum=0
            )
        if "decimal" in given:
            check_choice("decimal", given["decimal"], (".", ","))
        if "separator" in given:
            mark = given["separator"] = _SEPARATORS.get(given["separator"], given["separator"])
            if not (isinstance(mark, str) and len(mark) == 1 and mark.isascii()) or mark in '"\r\n':
                raise ValueError(
                    f"separator must be one ASCII character, 'tab' or 'whitespace'; got {mark!r}."
                )
        return cls(**given)


def option(name: str, value: object = ...) -> str:
    """An option as it is typed in Python and in the command: `header=2 (--header 2)`."""
    if value is ...:
        return f"{name} (--{name})"
    return f"{name}={value!r} (--{name} {value!r})"


def listed(names: Sequence[object]) -> str:
    """The first few names, and how many more there are."""
    shown = ", ".join(map(str, names[:_MOST_LISTED]))
    return (
        shown if len(names) <= _MOST_LISTED else f"{shown} and {len(names) - _MOST_LISTED:,} more"
    )


def _several(value: Any) -> Iterable[Any]:
    return value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
