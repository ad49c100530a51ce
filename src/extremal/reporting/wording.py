"""Summaries for those who read them in a report or a terminal, with no model at hand."""

_POINTERS = {
    " They are listed in omitted_rows.": "",
    " See residual_norms_.": "",
    "these robust_weights_": "these weights",
    "; indices_ holds their positions": "",
    ": raise max_iter or max_time.": ": allow it more iterations or time.",
}


def without_pointers(sentence: str) -> str:
    """The sentence without its pointers to Python. Users' names in it stay as they are."""
    for pointer, replacement in _POINTERS.items():
        sentence = sentence.replace(pointer, replacement)
    return sentence
