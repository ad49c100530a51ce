"""Run a command, and turn whatever ends it into a message and an exit code."""

import os
import sys
from collections.abc import Sequence
from itertools import zip_longest

from cyclopts import CycloptsError

from .commands import app
from .flags import ROBUST_LOSSES

_BAD_INPUT, _BAD_USAGE, _INTERRUPTED, _CLOSED_PIPE = 1, 2, 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command with `arguments`, by default those of the process; return its exit code."""
    tokens = list(sys.argv[1:] if arguments is None else arguments)
    if hasattr(sys.stdout, "reconfigure"):
        # A redirected stream on Windows has no "²" or Greek letters; that must not end a run.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(_with_robust_loss(tokens))
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes stdout again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _CLOSED_PIPE
    except CycloptsError as error:
        command = [token for token in tokens[:1] if token in app]
        _fail(f"{error} See: {' '.join(['extremal', *command])} --help")
        return _BAD_USAGE
    except (ValueError, OSError, ImportError, MemoryError) as error:
        from .messages import explain

        _fail(explain(error))
        return _BAD_INPUT
    return 0


def _fail(message: str) -> None:
    from ..core.text import printable

    print(f"Error: {printable(message)}", file=sys.stderr)


def _with_robust_loss(tokens: list[str]) -> list[str]:
    """Give a bare --robust its default, since the parser has no flags with an optional value."""
    return [
        f"--robust={ROBUST_LOSSES[0]}"
        if token == "--robust" and following.partition(":")[0] not in ROBUST_LOSSES
        else token
        for token, following in zip_longest(tokens, tokens[1:], fillvalue="")
    ]
