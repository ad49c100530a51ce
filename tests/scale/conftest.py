import numpy as np
import pytest

from extremal.core.streaming import chunks, parquet, stored


@pytest.fixture(scope="session")
def X():
    """Noisy mixtures of four archetypes, far enough from the origin for shifts to matter."""
    rng = np.random.default_rng(0)
    mixed = rng.dirichlet(np.full(4, 0.4), 6000) @ rng.uniform(0, 4, (4, 8))
    return np.maximum(mixed + rng.normal(-1, 0.1, mixed.shape), 0).astype(np.float32)


@pytest.fixture
def small_chunks(monkeypatch):
    """Chunks and blocks so small that the test data have many of each."""
    for module in (stored, parquet):
        monkeypatch.setattr(module, "CHUNK_CELLS", 30_000)
    monkeypatch.setattr(parquet, "_BATCH_CELLS", 12_000)
    monkeypatch.setattr(chunks, "_BLOCK_CELLS", 56_000)


@pytest.fixture(scope="module")
def client():
    """A cluster of two worker processes on loopback."""
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address="127.0.0.1:0",
        memory_limit="2GB",
        silence_logs=50,
    )
    with cluster, distributed.Client(cluster) as started:
        yield started
