"""Recognise Ctrl-C."""


def was_interrupted(error: BaseException | None) -> bool:
    """Compiled code, and its import, can wrap Ctrl-C in another error."""
    return error is not None and (
        isinstance(error, KeyboardInterrupt)
        or was_interrupted(error.__cause__ or error.__context__)
    )
