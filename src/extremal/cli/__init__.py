"""The `extremal` command. Nothing numerical is imported until the arguments are parsed."""

from .entry import main

__all__ = ["main"]
