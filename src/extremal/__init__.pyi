from .core.table import Table as Table

__version__: str
from .fuzzy.collapse import MergedCentresWarning as MergedCentresWarning
from .fuzzy.curve import amd_curve as amd_curve
from .fuzzy.diagnostics import AMDDiagnostics as AMDDiagnostics
from .fuzzy.estimator import FuzzyCMeans as FuzzyCMeans
from .fuzzy.result import AMDAssignment as AMDAssignment
from .fuzzy.result import AMDCurve as AMDCurve
from .fuzzy.score import amd_score as amd_score
from .sparse_pca.estimator import SparsePCA as SparsePCA
from .sparse_pca.path import SparsityPath as SparsityPath
from .sparse_pca.path import sparsity_path as sparsity_path
from .sparse_pca.scores import LoadingScores as LoadingScores
from .sparse_pca.scores import score_loadings as score_loadings
from .files.reading import read_table as read_table
from .archetypes.analysis import ArchetypalAnalysis as ArchetypalAnalysis
from .archetypes.model import ArchetypeModel as ArchetypeModel
from .archetypes.reductions.robust import Bisquare as Bisquare
from .archetypes.reductions.robust import Hampel as Hampel
from .archetypes.reductions.robust import Huber as Huber
from .archetypes.solvers.gradient import ProjectedGradient as ProjectedGradient
from .archetypes.degeneracy import DegenerateArchetypesWarning as DegenerateArchetypesWarning
from .selection.path import ArchetypePath as ArchetypePath
from .selection.path import archetype_path as archetype_path
from .diagnostics.bootstrap import Bootstrap as Bootstrap
from .diagnostics.bootstrap import bootstrap as bootstrap
