"""An AMD curve, and the fit at one of its points."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.text import Result, Summary
from ..core.types import Frame, Indices
from .diagnostics import AMDDiagnostics, diagnose
from .estimator import FuzzyCMeans


@dataclass(frozen=True, eq=False)
class AMDAssignment:
    """The stored fit for one number of groups.

    Attributes
    ----------
    n_clusters : int
    fit : FuzzyCMeans
        With the centres, memberships and labels.
    amd : float
    start, seed : int
        The start that was selected, counted from 0, and its seed.
    starts : pandas.DataFrame
        Every start's seed, objective, AMD, iterations and convergence.
    omitted_rows : array of int
        The input positions of the rows that were dropped for their gaps.
    settings : dict
        As in the curve.
    """

    n_clusters: int
    fit: FuzzyCMeans
    amd: float
    start: int
    seed: int
    starts: Frame
    omitted_rows: Indices
    settings: dict[str, Any]

    @property
    def complete_rows(self) -> Indices:
        """The input position of each row of the memberships."""
        return complete_rows(self.settings["n_input_rows"], self.omitted_rows)

    @property
    def table(self) -> Frame:
        """The memberships and each row's group, under the input's row labels or positions."""
        return self.fit.memberships_table()


@dataclass(frozen=True, eq=False, repr=False)
class AMDCurve(Result):
    """The average membership degree against the number of groups, c. `amd_curve` makes it.

    Attributes
    ----------
    fits : dict
        For each c, the `FuzzyCMeans` of the converged start with the smallest objective.
    starts : pandas.DataFrame
        A row for each (c, start), with the columns seed, amd, objective, iterations, converged
        and selected. `starts["amd"].unstack(0)` gives a table of start by c.
    omitted_rows : array of int
        The input positions of the rows that were dropped for their gaps.
    settings : dict
        The settings that were used, with "auto" resolved.
    manifest : dict
        Versions, settings, seeds and a hash of the data, and an id that stands for them all.
    """

    fits: dict[int, FuzzyCMeans]
    starts: Frame
    omitted_rows: Indices
    settings: dict[str, Any]
    manifest: dict[str, Any]

    @property
    def amd(self) -> Frame:
        """The curve: a pandas series of the selected fits' scores, indexed by c."""
        import pandas as pd

        scores = {count: fit.amd_ for count, fit in self.fits.items()}
        return pd.Series(scores, name="amd").rename_axis("n_clusters")

    @property
    def peak(self) -> int:
        """The c with the highest AMD; the smallest on ties."""
        return max(self.fits, key=lambda count: (self.fits[count].amd_, -count))

    @property
    def peak_at_boundary(self) -> bool:
        """Whether the peak is the smallest or largest c tried, and so no evidence for it."""
        return self.peak in (min(self.fits), max(self.fits))

    @property
    def fuzziness(self) -> float:
        """The m of all the fits. Scores are comparable only at one m."""
        return float(self.settings["fuzziness"])

    @property
    def complete_rows(self) -> Indices:
        """The input position of each row of the memberships."""
        return complete_rows(self.settings["n_input_rows"], self.omitted_rows)

    @property
    def manifest_id(self) -> str:
        """Equal for two curves of the same data, settings, seeds and versions."""
        return str(self.manifest["id"])

    @property
    def schema_version(self) -> int:
        """The version of the meaning of these fields."""
        return int(self.manifest["schema_version"])

    @property
    def table(self) -> Frame:
        """For each c: the AMD, its mean and maximum over all starts, and the selected start."""
        by_count = self.starts.groupby(level="n_clusters")
        table = self.starts[self.starts["selected"]].reset_index("start")
        table = table.assign(
            amd_mean=by_count["amd"].mean(),
            amd_max=by_count["amd"].max(),
            n_converged=by_count["converged"].sum(),
            distinct_centres=[fit.n_distinct_clusters_ for fit in self.fits.values()],
        )
        first = ["amd", "amd_mean", "amd_max", "objective", "start", "seed", "iterations"]
        return table[[*first, "n_converged", "distinct_centres"]]

    @property
    def verdict(self) -> str:
        """In words: where the peak is, and whether it is evidence for that number of groups."""
        peak, low, high = self.peak, min(self.fits), max(self.fits)
        found = f"The AMD peaks at {peak} groups ({self.fits[peak].amd_:.3f})"
        if self.peak_at_boundary:
            advice = "Widen the range." if peak == high or low > 2 else "There may be no groups."
            found += (
                f", at the boundary of the range from {low} to {high}. A peak at the boundary is "
                f"no evidence for that number of groups. {advice}"
            )
        else:
            found += f", inside the range from {low} to {high}."
        if (distinct := self.fits[peak].n_distinct_clusters_) < peak:
            found += f" That fit has only {distinct} distinct centre(s), so do not trust the peak."
        return found

    def assign(self, n_clusters: int) -> AMDAssignment:
        """The stored fit for this number of groups. Nothing is fitted again."""
        if n_clusters not in list(self.fits):
            raise ValueError(
                f"The curve has no fit with {n_clusters!r} groups. "
                f"Choose one of {', '.join(map(str, self.fits))}."
            )
        fit, starts = self.fits[n_clusters], self.starts.loc[n_clusters]
        start = int(starts["selected"].idxmax())
        seed = int(starts["seed"][start])
        return AMDAssignment(
            int(n_clusters), fit, fit.amd_, start, seed, starts, self.omitted_rows, self.settings
        )

    def diagnose(self, ambiguity_gap: float = 0.1) -> AMDDiagnostics:
        """How crisp, balanced and stable the fits are, from their stored memberships.

        A row is ambiguous if its top two memberships differ by less than `ambiguity_gap`.
        """
        return diagnose(self.fits, self.amd, ambiguity_gap)

    def summary(self) -> Summary:
        """The verdict, the settings that bear on it, and the curve."""
        settings, dropped = self.settings, len(self.omitted_rows)
        sentences = [
            self.verdict,
            f"{settings['n_input_rows'] - dropped:,} rows in "
            f"{len(settings['retained_columns']):,}{' scaled' if settings['scale'] else ''} "
            f"columns; fuzziness {self.fuzziness:g}; the best of {settings['n_init']} starts.",
        ]
        if dropped:
            sentences.append(f"{dropped:,} row(s) with missing values were left out.")
        if merged := [c for c, fit in self.fits.items() if fit.n_distinct_clusters_ < c]:
            sentences.append(
                f"Centres have merged in the fits with {', '.join(map(str, merged))} groups, "
                "which therefore hold fewer groups than that."
            )
        return Summary("AMD curve", sentences, {"By number of groups": self.table})


def complete_rows(n_rows: int, omitted: Indices) -> Indices:
    """The positions below `n_rows` that are not omitted."""
    return np.delete(np.arange(n_rows), omitted)
