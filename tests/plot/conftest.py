import pytest
from sklearn.datasets import load_iris

import extremal as ex


@pytest.fixture(scope="session")
def iris():
    data = load_iris(as_frame=True)
    return data.data.assign(species=data.target_names[data.target])


@pytest.fixture(scope="session")
def model(iris):
    return ex.ArchetypalAnalysis(3, scale=True, random_state=0).fit(iris.iloc[:, :4])
