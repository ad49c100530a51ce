"""Names for the kinds of array that the package passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Vector: TypeAlias = NDArray[np.float64]
Matrix: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
#: A `scipy.sparse.csr_array`. SciPy and pandas ship no types.
Sparse: TypeAlias = Any
#: A `Matrix` or a `Sparse`.
Values: TypeAlias = Any
#: A pandas or polars data frame.
Frame: TypeAlias = Any
#: Whatever a user may pass as data: an array, a sparse matrix, a frame or a `Table`.
TableLike: TypeAlias = Any
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None
