import numpy as np
import pytest
from sklearn.datasets import load_iris

import extremal as ex


@pytest.fixture
def iris():
    """The measurements and the species, under text labels."""
    data = load_iris(as_frame=True)
    frame = data.data.assign(species=data.target_names[data.target])
    return frame.set_axis([f"flower {i}" for i in range(150)])


@pytest.fixture
def model(iris):
    return ex.ArchetypalAnalysis(3, scale=True, random_state=0).fit(iris.drop(columns="species"))


@pytest.fixture
def mixtures():
    def make(n, p, k, noise=0.1, seed=0):
        rng = np.random.default_rng(seed)
        X = rng.dirichlet(np.full(k, 0.5), n) @ rng.normal(size=(k, p))
        return X + rng.normal(scale=noise, size=X.shape)

    return make
