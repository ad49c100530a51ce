"""The only classes that a model file can name.

A file holds the names on the left, so a class can move or be renamed without breaking it.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import Any, NoReturn

CLASSES = {
    # Estimators.
    "ArchetypalAnalysis": "archetypes.analysis.ArchetypalAnalysis",
    "ArchetypalNMF": "archetypes.nmf.estimator.ArchetypalNMF",
    "Archetypoids": "archetypes.hull.archetypoids.Archetypoids",
    "Biarchetypes": "archetypes.variants.biarchetypes.Biarchetypes",
    "DirectionalArchetypes": "archetypes.variants.directional.DirectionalArchetypes",
    "FunctionalArchetypes": "archetypes.variants.functional.FunctionalArchetypes",
    "FuzzyCMeans": "fuzzy.estimator.FuzzyCMeans",
    "KernelArchetypes": "archetypes.variants.kernel.KernelArchetypes",
    "Preprocessed": "preprocessing.wrapper.Preprocessed",
    "PreprocessedArchetypes": "preprocessing.archetypes.PreprocessedArchetypes",
    "ProbabilisticArchetypes": "archetypes.variants.probabilistic.ProbabilisticArchetypes",
    "SiVM": "archetypes.hull.sivm.SiVM",
    "SparsePCA": "sparse_pca.estimator.SparsePCA",
    # Results.
    "AMDAssignment": "fuzzy.result.AMDAssignment",
    "AMDCurve": "fuzzy.result.AMDCurve",
    "AMDDiagnostics": "fuzzy.diagnostics.AMDDiagnostics",
    "ArchetypePath": "selection.path.ArchetypePath",
    "Bootstrap": "diagnostics.bootstrap.Bootstrap",
    "Consistency": "diagnostics.consistency.Consistency",
    "Enrichment": "diagnostics.enrichment.Enrichment",
    "LoadingScores": "sparse_pca.scores.LoadingScores",
    "SimplexTest": "diagnostics.permutation.SimplexTest",
    "SparsityPath": "sparse_pca.path.SparsityPath",
    # Parameters.
    "Bisquare": "archetypes.reductions.robust.Bisquare",
    "Hampel": "archetypes.reductions.robust.Hampel",
    "Huber": "archetypes.reductions.robust.Huber",
    "ProjectedGradient": "archetypes.solvers.gradient.ProjectedGradient",
    # Parts of fitted models.
    "Angle": "archetypes.variants.angles.Angle",
    "Coordinates": "archetypes.reductions.coordinates.Coordinates",
    "Deviance": "archetypes.variants.deviance.Deviance",
    "DistributionParameters": "archetypes.variants.probabilistic.Parameters",
    "Embedding": "archetypes.variants.embedding.Embedding",
    "FuzzySpace": "fuzzy.space.Space",
    "Hemisphere": "archetypes.variants.directional.Hemisphere",
    "Kernel": "archetypes.variants.similarity.Kernel",
    "LossProjector": "archetypes.variants.newton.LossProjector",
    "Polytope": "archetypes.solvers.projection.Polytope",
    "Preprocessing": "preprocessing.steps.Preprocessing",
    "Quadrature": "archetypes.variants.functional.Quadrature",
    "Readout": "archetypes.variants.embedding.Readout",
    "UnsavedFunction": "files.classes.UnsavedFunction",
    "UnsavedRows": "files.classes.UnsavedRows",
}
_NAMES = {f"extremal.{place}": name for name, place in CLASSES.items()}


@dataclass(frozen=True)
class UnsavedFunction:
    """Stands in a loaded model for a callable parameter."""

    parameter: str

    def __call__(self, *args: Any, **keywords: Any) -> NoReturn:
        raise ValueError(
            f"{self.parameter} was a function, and model files hold no code. "
            f"Give it again with set_params({self.parameter}=...)."
        )


@dataclass(frozen=True)
class UnsavedRows:
    """Stands in a loaded model for per-row results that were streamed."""

    shape: tuple[int, ...]

    def __array__(self, *args: Any, **keywords: Any) -> NoReturn:
        raise ValueError(
            f"The results for the {self.shape[0]:,} streamed rows were too large for the model "
            "file. Call transform on the data to get them again."
        )

    __getitem__ = copy = __array__


def name_of(kind: type) -> str | None:
    """The name under which files know a class; None if they do not."""
    return _NAMES.get(f"{kind.__module__}.{kind.__qualname__}")


def class_named(name: str) -> Any:
    """The class that a file names. Only its own module is imported."""
    if name not in CLASSES:
        raise ValueError(f"it names the unknown class {name!r}")
    module, _, attribute = CLASSES[name].rpartition(".")
    return getattr(import_module(f"extremal.{module}"), attribute)
