"""Fits on a real cluster of two worker processes."""

import os
import socket

import dask.array as da
import numpy as np
import pandas as pd
import psutil
import pytest

import extremal as ex
from extremal.core.inputs import read_input
from extremal.core.streaming.dask_rows import DaskRows

UNEVEN = ((0, 1, 2500, 0, 0, 499, 3000, 0), 8)


def fit(X, sample_weight=None):
    return ex.ArchetypalAnalysis(4, random_state=0, tol=1e-5).fit(X, sample_weight=sample_weight)


@pytest.mark.parametrize("kept", ["by the fit", "by the user", "nowhere"])
def test_uneven_and_empty_chunks_give_the_loss_in_memory(kept, client, X, monkeypatch):
    data, weights = da.from_array(X, UNEVEN), np.arange(len(X)) % 3
    if kept == "by the user":
        data = data.persist()
    if kept == "nowhere":
        monkeypatch.setattr("extremal.core.streaming.dask_rows._KEPT_SHARE", 0.0)

    model = fit(data, weights)

    assert model.rss_ == pytest.approx(fit(X, weights).rss_, rel=1e-3)
    assert isinstance(model.compositions_, da.Array)
    np.testing.assert_allclose(model.compositions_.compute(), model.transform(X), atol=1e-12)


def test_workers_read_a_file_themselves(client, X, tmp_path, small_chunks):
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    frame.to_parquet(tmp_path / "X.parquet", row_group_size=500)

    with ex.open_table(tmp_path / "X.parquet", scheduler=client.scheduler.address) as table:
        model = fit(table)
        readers = read_input(table).rows.total(lambda block: [os.getpid()])
        ex.write_rows(tmp_path / "S.npy", model.compositions_)

    assert set(readers) == set(client.run(os.getpid).values())
    assert table.client.status == "closed"
    assert model.rss_ == pytest.approx(fit(X).rss_, rel=1e-3)
    np.testing.assert_allclose(np.load(tmp_path / "S.npy"), model.transform(frame), atol=1e-12)


def test_workers_keep_no_map_of_a_file_since_it_would_count_as_their_memory(client, X, tmp_path):
    np.save(tmp_path / "X.npy", X)
    rows = ex.open_table(tmp_path / "X.npy", scheduler=client).rows()
    [chunk] = ex.open_table(tmp_path / "X.npy").matrix.chunks

    def maps_left_after_reading(chunk):
        total = sum(float(piece.sum()) for piece in chunk.pieces())
        return total, [m.path for m in psutil.Process().memory_maps() if m.path.endswith("X.npy")]

    assert rows.total(len) == len(X)
    assert client.submit(maps_left_after_reading, chunk).result() == (pytest.approx(X.sum()), [])


def test_the_results_that_travel_do_not_grow_with_the_rows(client):
    def bytes_between_workers():
        return sum(
            client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values()
        )

    moved = []
    for n_chunks in (8, 128):
        rows = read_input(da.random.default_rng(0).random((500 * n_chunks, 8), chunks=500)).rows
        rows.total(len)
        before = bytes_between_workers()
        assert rows.total(lambda block: np.full(100_000, len(block)))[0] == 500 * n_chunks
        moved.append(bytes_between_workers() - before)

    assert 0 < moved[1] < 2 * moved[0]


def test_killing_a_worker_in_mid_fit_loses_nothing(client, X, monkeypatch):
    data = da.from_array(X, (750, 8))
    expected = fit(data)
    victim = psutil.Process(min(client.run(os.getpid).values()))
    total, passes = DaskRows.total, []

    def total_with_a_death(rows, task, *args):
        passes.append(task)
        if len(passes) != 4:
            return total(rows, task, *args)
        pid = victim.pid

        def fatal(block, *args):
            if os.getpid() == pid:
                psutil.Process().kill()
            return task(block, *args)

        return total(rows, fatal, *args)

    monkeypatch.setattr(DaskRows, "total", total_with_a_death)
    model = fit(data)

    assert len(passes) > 4
    assert victim.pid not in client.run(os.getpid, on_error="ignore").values()
    assert model.rss_ == pytest.approx(expected.rss_, rel=1e-9)
    np.testing.assert_allclose(model.compositions_.compute(), expected.transform(X), atol=1e-6)


def test_an_address_without_a_scheduler_is_named(X, tmp_path, monkeypatch):
    monkeypatch.setattr("extremal.files.cluster._CONNECT_SECONDS", 0.2)
    np.save(tmp_path / "X.npy", X)

    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(ValueError, match=r"No Dask scheduler answers at 'tcp://127\.0\.0\.1"):
            ex.open_table(
                tmp_path / "X.npy", scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}"
            )
