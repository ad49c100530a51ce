"""One colour for each archetype, group or component, the same in every picture."""

from matplotlib.colors import to_rgb

from ..core.parameters import check_count

# Six of Okabe and Ito's colours. Each later one is the furthest from all before it, under
# normal vision and simulated protanopia, deuteranopia and tritanopia.
_COLORS = [
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#662200", "#bbdd88", "#553355", "#332288", "#ffbbcc", "#aa5533", "#9988ff", "#774444"),
    *("#88aa66", "#992288", "#6655cc", "#bbbb55", "#88cc99", "#66ddff", "#aa3300", "#770022"),
    *("#660066", "#aa5588", "#999933", "#ddcc44", "#884433", "#ee99cc", "#996655", "#7788dd"),
]
INK, GREY, FAINT = "#222222", "#707070", "#d9d9d9"


def colors(n: int) -> list[str]:
    """The colours of the first `n` archetypes, groups or components. They repeat after 30.

    Examples
    --------
    >>> colors(2)
    ['#0072b2', '#e69f00']
    """
    return [_COLORS[j % len(_COLORS)] for j in range(check_count("n", n, minimum=0))]


def ink_on(color: str) -> str:
    """The colour of text that can be read on this background."""
    red, green, blue = to_rgb(color)
    return "black" if 0.3 * red + 0.59 * green + 0.11 * blue > 0.5 else "white"
