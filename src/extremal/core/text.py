"""Summaries that read well in a terminal and a notebook, and keep users' text as text."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass

from .types import Frame

# Control characters can move the cursor or recolour a terminal; the rest reverse text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MOST_ROWS, _MOST_COLUMNS = 40, 16


def printable(text: object) -> str:
    """`text` with control characters spelled out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def format_number(value: float) -> str:
    """Four significant digits, without an exponent at everyday sizes."""
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """Findings in sentences, followed by pandas tables under their titles."""

    title: str
    sentences: Sequence[str]
    tables: dict[str, Frame]

    def __repr__(self) -> str:
        parts = ["\n".join(map(printable, [self.title, *self.sentences]))]
        for title, table in self.tables.items():
            shown = table.rename(index=printable, columns=printable)
            shown = shown.rename_axis(index=None, columns=None)
            for name in shown.select_dtypes(exclude=["number", "bool"]):
                shown[name] = shown[name].map(printable)
            text = shown.to_string(
                max_rows=_MOST_ROWS, max_cols=_MOST_COLUMNS, float_format=format_number, na_rep=""
            )
            parts.append(f"{printable(title)}\n{text}")
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        parts = [f"<h4>{html.escape(self.title)}</h4>"]
        parts += [f"<p>{html.escape(sentence)}</p>" for sentence in self.sentences]
        for title, table in self.tables.items():
            parts.append(f"<h5>{html.escape(title)}</h5>")
            parts.append(
                table.to_html(
                    max_rows=_MOST_ROWS,
                    max_cols=_MOST_COLUMNS,
                    float_format=format_number,
                    na_rep="",
                    border=0,
                )
            )
        # Notebooks would typeset text between dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
