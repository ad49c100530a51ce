"""Whole AMD curves against e1071 and scikit-fuzzy, and how they grow with the rows.

Everyone fits 2 to 10 groups from 5 starts each, at the same fuzziness. The peers stop after 100
passes, as e1071 does by default; extremal runs every start until it converges.
"""

import resource
import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

import extremal as ex

from . import harness

COUNTS, STARTS = range(2, 11), 5


def blobs(n, p, spread=1.0, groups=6, seed=0):
    return make_blobs(n, p, centers=groups, cluster_std=spread, random_state=seed)[0]


def cases(folder):
    """For each name, a function that gives the data, and the fuzziness."""

    def stored(name, prepare=np.asarray):
        return lambda: prepare(harness.load(folder, name))

    return {
        "blobs": (lambda: blobs(15_000, 9), 2.0),
        "plane": (lambda: blobs(5_000, 2), 2.0),
        "wide-blobs": (lambda: blobs(5_000, 100), 2.0),
        "wider-blobs": (lambda: blobs(5_000, 500, 2.0), 2.0),
        "loose-blobs": (lambda: blobs(5_000, 50, 3.0, groups=8, seed=7), 2.0),
        "samson": (stored("samson"), 2.0),
        "crisp-blobs": (lambda: blobs(5_000, 9), 1.5),
        "letter": (stored("letter", lambda X: X[:5_000]), "auto"),
        "small-blobs": (lambda: blobs(500, 9), 2.0),
        "body": (stored("body", harness.standardise), "auto"),
        "pbmc": (stored("pbmc"), "auto"),
        "khan": (stored("khan"), "auto"),
    }


def objectives(X, all_centres, m):
    """The neutral score of each set of centres: the objective at its exact memberships."""
    scores = []
    for centres in all_centres:
        distances = np.maximum(cdist(X, centres, "sqeuclidean"), 1e-300)
        nearest = distances.min(axis=1)
        totals = ((nearest[:, None] / distances) ** (1 / (m - 1))).sum(axis=1)
        scores.append(np.mean(nearest * totals ** (1 - m)))
    return np.array(scores)


def ours(X, fuzziness, seed):
    return ex.amd_curve(X, COUNTS, n_init=STARTS, fuzziness=fuzziness, random_state=seed)


def scikit_fuzzy(X, m, seed):
    from skfuzzy.cluster import cmeans

    best = []
    for count in COUNTS:
        # It has no default tolerance; this is the one in its documentation's examples.
        fits = [cmeans(X.T, count, m, 0.005, 100, seed=STARTS * seed + i) for i in range(STARTS)]
        best.append(min(fits, key=lambda fit: fit[4][-1])[0])
    return best


def e1071(X, m, limit):
    """One curve, timed inside R, so that neither its start nor reading the data counts."""
    if shutil.which("Rscript") is None:
        return harness.Runs([np.inf], [], "not installed")
    with tempfile.TemporaryDirectory() as folder:
        data, output = Path(folder, "data"), Path(folder, "output")
        X.tofile(data)
        script = Path(__file__).with_name("fuzzy_e1071.R")
        command = ["Rscript", script, data, len(X), COUNTS[-1], STARTS, m, output]
        # Capped from outside: a fork would restart BLAS's threads in the middle of a timing.
        with subprocess.Popen([*map(str, command)]) as process:
            resource.prlimit(process.pid, resource.RLIMIT_AS, (harness.PEER_MEMORY,) * 2)
            try:
                process.wait(limit + 1)
            except subprocess.TimeoutExpired:
                process.kill()
                return harness.Runs([limit], [], f"over {limit:.3g} s")
        numbers = np.fromfile(output)
    centres = np.split(numbers[1:].reshape(-1, X.shape[1]), np.cumsum(COUNTS)[:-1])
    return harness.Runs([numbers[0]], [centres])


def time_peers(X, m, limit):
    """e1071 is stopped once it is clearly the slower."""
    python = harness.timed_peer(scikit_fuzzy, X, m, warm_up=(X[:30], m), seeds=[0], limit=limit)
    return {"scikit-fuzzy": python, "e1071": e1071(X, m, min(limit, 1.5 * python.seconds))}


def compare(name, X, fuzziness, options):
    runs = harness.timed(ours, X, fuzziness)
    m = runs.results[0].fuzziness
    record = {"data": f"{name} {len(X):,}×{X.shape[1]}", "m": f"{m:g}", "extremal": runs.seconds}
    if options.no_peers:
        return record
    peers = time_peers(X, m, options.limit)
    record |= {peer: result.failure or result.seconds for peer, result in peers.items()}
    record["speed-up"] = min(result.seconds for result in peers.values()) / runs.seconds
    centres = ([fit.cluster_centers_ for fit in curve.fits.values()] for curve in runs.results)
    scores = np.mean([objectives(X, own, m) for own in centres], axis=0)
    for peer, result in peers.items():
        for theirs in result.results:
            record[f"objective ÷ {peer}'s"] = f"{np.mean(scores / objectives(X, theirs, m)):.5f}"
    return record


def growth(n):
    X = blobs(n, 9)
    seconds = harness.timed(ours, X, 2.0, seeds=range(2)).seconds
    peak, curve = harness.peak_bytes(ours, X, 2.0, 0)
    kept = sum(fit.memberships_.nbytes + fit.labels_.nbytes for fit in curve.fits.values())
    return {
        "rows": f"{n:,}",
        "seconds": seconds,
        "µs per row": 1e6 * seconds / n,
        "peak MB": peak / 1e6,
        "MB of results": kept / 1e6,
    }


def main():
    options = harness.arguments(__doc__, parts=("peers", "growth"))
    warnings.simplefilter("ignore", ex.MergedCentresWarning)
    if "peers" in options.parts:
        records = [
            compare(name, make(), fuzziness, options)
            for name, (make, fuzziness) in cases(options.data).items()
            if not options.only or name in options.only
        ]
        harness.print_table("Seconds for a whole curve", records)
    if "growth" in options.parts:
        harness.print_table("Growth with the rows", [growth(10**power) for power in (4, 5, 6)])


if __name__ == "__main__":
    main()
