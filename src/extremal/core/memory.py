"""Refuse at once a job that cannot fit in memory."""

import psutil


def require_memory(n_bytes: float, job: str, remedy: str) -> None:
    """Raise a ValueError that gives the size needed, unless `n_bytes` are available.

    `job` opens the message ("A kernel of 90,000 rows") and `remedy` is its last sentence.
    """
    available = psutil.virtual_memory().available
    if n_bytes > available:
        raise ValueError(
            f"{job} would need {_size(n_bytes)} of memory, but {_size(available)} is available. "
            f"{remedy}"
        )


def _size(n_bytes: float) -> str:
    for unit, size in (("TB", 1e12), ("GB", 1e9)):
        if n_bytes >= size:
            return f"{n_bytes / size:,.1f} {unit}"
    return f"{n_bytes / 1e6:.1f} MB"
