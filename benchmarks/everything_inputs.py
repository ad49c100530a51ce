"""Data of one shape, and the models, results and files made from them, each when first used."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import extremal as ex

from .harness import planted

# Placing rows and drawing cost the same however good the fit is.
HASTY = {"n_init": 1, "max_iter": 3, "max_time": 0.2, "random_state": 0}


@dataclass
class Inputs:
    """n rows of p columns that mix k archetypes. A case names the attributes that it needs."""

    n: int
    p: int
    k: int
    folder: Path

    @cached_property
    def X(self):
        """Columns of unequal spread and offset, around archetypes that few rows come near."""
        mixtures, _ = planted(self.n, self.p, self.k, 11, noise=0.05, concentration=3 / self.k)
        return mixtures * np.geomspace(1, 4, self.p) + 20

    @cached_property
    def holed(self):
        return np.where(np.random.default_rng(0).random(self.X.shape) < 0.05, np.nan, self.X)

    @cached_property
    def counts(self):
        return np.random.default_rng(0).poisson(np.exp((self.X - 20) / 3)).astype(float)

    @cached_property
    def centred(self):
        return self.X - 20

    @cached_property
    def cov(self):
        return np.cov(self.X.T)

    @cached_property
    def frame(self):
        return pd.DataFrame(self.X).add_prefix("v").copy()

    @cached_property
    def polars(self):
        return pl.DataFrame({name: column.to_numpy() for name, column in self.frame.items()})

    @cached_property
    def sites(self):
        return pd.Series(np.arange(self.n) % 12, name="site").map("site {}".format)

    @cached_property
    def labelled(self):
        return self.frame.assign(site=self.sites, age=self.X[:, 0] + self.X[:, 1])

    @cached_property
    def table(self):
        return ex.Table(self.frame, self.sites.to_frame())

    @cached_property
    def adata(self):
        import anndata

        return anndata.AnnData(self.X, var=pd.DataFrame(index=self.frame.columns))

    @cached_property
    def image(self):
        return self.n // 50, 50

    @cached_property
    def model(self):
        fit = ex.ArchetypalAnalysis(self.k, n_init=1, max_time=1.0, random_state=0).fit(self.frame)
        return fit.set_params(max_time=None)

    @cached_property
    def picked(self):
        """A model that no other case uses, so that it can be renamed."""
        return ex.SiVM(self.k).fit(self.X)

    @cached_property
    def S(self):
        return self.model.compositions_

    @cached_property
    def kernel(self):
        return ex.KernelArchetypes(self.k, **HASTY).fit(self.X[:1000])

    @cached_property
    def poisson(self):
        return ex.ProbabilisticArchetypes(self.k, **HASTY).fit(self.counts[:500])

    @cached_property
    def directional(self):
        return ex.DirectionalArchetypes(self.k, **HASTY).fit(self.centred[:500])

    @cached_property
    def r(self):
        """The number of sparse components, which the columns bound."""
        return min(self.k // 2, self.p // 2)

    @cached_property
    def spca(self):
        return ex.SparsePCA(self.r, 4, max_time=0.2, random_state=0).fit(self.frame)

    @cached_property
    def sparsities(self):
        estimator = ex.SparsePCA(self.r, max_time=0.1, random_state=0)
        return ex.sparsity_path(estimator, self.X, [2, 4])

    @cached_property
    def fuzzy(self):
        return ex.FuzzyCMeans(self.k, **HASTY).fit(self.frame)

    @cached_property
    def curve(self):
        return ex.amd_curve(self.X, [2, 3, self.k], n_init=1, tol=1e-3)

    @cached_property
    def path(self):
        return ex.archetype_path(ex.ArchetypalAnalysis(**HASTY), self.X[:500], [2, 3, self.k])

    @cached_property
    def resampled(self):
        hasty = ex.ArchetypalAnalysis(self.k, **HASTY).fit(self.frame)
        return ex.bootstrap(hasty, self.frame, 2)

    @cached_property
    def enriched(self):
        return ex.enrichment(self.model, self.labelled)

    @cached_property
    def csv(self):
        self.polars.write_csv(self.folder / "table.csv", float_precision=5)
        return self.folder / "table.csv"

    @cached_property
    def parquet(self):
        self.polars.write_parquet(self.folder / "table.parquet")
        return self.folder / "table.parquet"

    @cached_property
    def saved(self):
        ex.save(self.model, self.folder / "model.npz")
        return self.folder / "model.npz"
