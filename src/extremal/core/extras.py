"""Optional packages, and how to install the ones that are absent."""

from importlib import import_module
from typing import Any


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """Import `module`, or raise an ImportError with the line that installs `extra`.

    `purpose` opens the message: "Reading Parquet".
    """
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"{purpose} needs the package {error.name or module}. "
            f'In a clone of extremal, run: pip install ".[{extra}]"'
        ) from error
