"""Pictures of models, paths and diagnostics, drawn with matplotlib.

Every picture takes `ax` and returns the axes that it drew on. With `draw=False` it draws
nothing, and returns what it would show as a pandas frame.
"""

from .columns import profiles
from .curves import amd, loss, scree, sparsity
from .features import enrichment, loadings
from .maps import abundance
from .mixtures import compositions, memberships, simplex
from .palette import colors
from .points import bootstrap, scatter

__all__ = [
    "abundance",
    "amd",
    "bootstrap",
    "colors",
    "compositions",
    "enrichment",
    "loadings",
    "loss",
    "memberships",
    "profiles",
    "scatter",
    "scree",
    "simplex",
    "sparsity",
]
