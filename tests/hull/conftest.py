from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture(scope="session")
def example():
    """Forty points in the plane."""
    table = pd.read_csv(Path(__file__).parents[1] / "fuzzy" / "amd_example.csv")
    return table.select_dtypes("number").to_numpy()
