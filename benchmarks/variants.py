"""The variants against the `archetypes` package, plain projected gradient and our Euclidean fit.

Every loss comes from the same scorer, which is given only a fit's coefficients or archetypes.
"""

import time
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.datasets import load_digits, make_circles
from sklearn.metrics.pairwise import rbf_kernel

import extremal as ex

from . import harness

FLOOR = 1e-10


def least_squares_loss(gram, products, lengths):
    """The summed squared residuals at exact compositions, from products alone."""
    values, vectors = np.linalg.eigh(gram)
    roots = np.sqrt(np.maximum(values, 1e-14 * values[-1]))
    X = products @ (vectors / roots)
    inside = ex.ArchetypalAnalysis.from_archetypes(vectors * roots).residual_norms(X)
    return lengths - np.vdot(X, X) + inside @ inside


def kernel_cases(folder):
    return {
        "ring and core": (
            lambda: 3 * make_circles(2000, factor=0.1, noise=0.05, random_state=0)[0],
            7,
        ),
        "mixtures": (lambda: harness.planted(2000, 10, 5)[0], 5),
        "letter": (lambda: harness.standardise(harness.load(folder, "letter")[:2000]), 10),
        "digits": (lambda: load_digits().data / 8, 10),
    }


def our_kernel(X, k, seed):
    # The peer ignores kernel parameters when it fits, so this is its bandwidth.
    model = ex.KernelArchetypes(k, bandwidth=np.sqrt(X.shape[1] / 2), random_state=seed)
    return model.fit(X).coefficients_.toarray()


def peer_kernel(X, k, seed):
    from archetypes import KernelAA

    return KernelAA(k, method="pgd", random_state=seed).fit(X).B_


def kernel_scorer(X):
    K = rbf_kernel(X)
    total = np.trace(K) - K.sum() / len(K)
    return lambda B: least_squares_loss(B @ K @ B.T, K @ B.T, np.trace(K)) / total


def two_sided(n, p, k, c, noise):
    rng = np.random.default_rng(0)
    S, T = rng.dirichlet(np.full(k, 0.3), n), rng.dirichlet(np.full(c, 0.3), p)
    return S @ rng.normal(size=(k, c)) @ T.T + noise * rng.normal(size=(n, p))


def bi_cases(folder):
    return {
        "planted 50": (lambda: two_sided(2000, 50, 4, 3, 0.1), (4, 3)),
        "planted 500": (lambda: two_sided(2000, 500, 5, 5, 0.3), (5, 5)),
        "samson": (lambda: harness.load(folder, "samson")[:8000:4] / 1402, (3, 3)),
        "digits": (lambda: load_digits().data, (6, 6)),
    }


def our_bi(X, counts, seed):
    return ex.Biarchetypes(*counts, random_state=seed).fit(X).archetypes_


def peer_bi(X, counts, seed, tol=1e-4):
    from archetypes import BiAA

    model = BiAA(counts, tol=tol, random_state=seed).fit(X)
    return model.archetypes_ @ model.A_[1].T


def bi_scorer(X):
    model = ex.ArchetypalAnalysis.from_archetypes
    return lambda Z: np.sum(model(Z).residual_norms(X) ** 2) / (X.size * X.var())


def chosen(cases, options):
    return {name: case for name, case in cases.items() if name in (options.only or cases)}


def against_peer(title, cases, ours, peer, scorer, options):
    records = []
    for name, (make, k) in chosen(cases, options).items():
        X = np.ascontiguousarray(make())
        score, own = scorer(X), harness.timed(ours, X, k)
        record = {"data": f"{name} {len(X)}×{X.shape[1]}", "k": k, "seconds": own.seconds}
        record["loss"] = f"{np.median([score(result) for result in own.results]):.5f}"
        if not options.no_peers:
            theirs = harness.timed_peer(peer, X, k, warm_up=(X[:60], k), limit=options.limit)
            losses = [score(result) for result in theirs.results]
            record["peer seconds"] = theirs.seconds
            record["peer loss"] = theirs.failure or f"{np.median(losses):.5f}"
            record["ratio"] = theirs.seconds / own.seconds
        records.append(record)
    harness.print_table(title, records)


def drawn(family, n, p, k, seed=0):
    """Rows drawn from Dirichlet mixtures of k random archetypes."""
    rng = np.random.default_rng(seed)
    S = rng.dirichlet(np.full(k, 0.3), n)
    if family == "bernoulli":
        return 1.0 * (rng.random((n, p)) < S @ rng.beta(0.3, 0.3, (k, p)))
    if family == "poisson":
        return 1.0 * rng.poisson(S @ rng.gamma(0.5, 8, (k, p)))
    if family == "multinomial":
        return 1.0 * rng.multinomial(rng.integers(50, 300, n), S @ rng.dirichlet([0.3] * p, k))
    X = S @ np.abs(rng.normal(size=(k, p))) ** 2 + 0.1 * rng.normal(size=(n, p))
    return X * rng.choice([-1, 1], (n, 1)) * rng.uniform(0.5, 2, (n, 1))


def smooth_cases(folder):
    cases = {
        f"{family} {size}": (family, lambda shape=(family, n, p, k): drawn(*shape), k)
        for family in ("bernoulli", "poisson", "multinomial", "directional")
        for size, n, p, k in (("small", 1000, 30, 4), ("large", 20_000, 100, 6))
    }
    votes = harness.load(folder, "housevotes")
    return cases | {
        "complete votes": ("bernoulli", lambda: votes[~np.isnan(votes).any(axis=1)], 4),
        "digits": ("poisson", lambda: load_digits().data, 10),
        "samson": ("directional", lambda: harness.load(folder, "samson"), 3),
    }


def our_smooth(family, X, k, seed):
    if family == "directional":
        return ex.DirectionalArchetypes(k, random_state=seed).fit(X)
    return ex.ProbabilisticArchetypes(k, family=family, random_state=seed).fit(X)


def our_euclidean(X, k, seed):
    return ex.ArchetypalAnalysis(k, random_state=seed).fit(X)


def plain_loss(family, X):
    """The rows that archetypes mix, and the loss and its gradient in the fitted values."""
    if family == "directional":
        axis = np.linalg.eigh(X.T @ X)[1][:, -1]
        P, total = X * (np.sign(X @ axis) / np.linalg.norm(X, axis=1))[:, None], np.vdot(X, X)

        def gradient(Y):
            a = (np.einsum("ij,ij->i", X, Y) / np.einsum("ij,ij->i", Y, Y))[:, None]
            return -2 * a * (X - a * Y)

        return (
            P,
            lambda Y: (
                total - np.sum(np.einsum("ij,ij->i", X, Y) ** 2 / np.einsum("ij,ij->i", Y, Y))
            ),
            gradient,
        )
    if family == "bernoulli":
        return (
            X.clip(FLOOR, 1 - FLOOR),
            lambda Y: -2 * np.log(np.abs(1 - X - Y)).sum(),
            lambda Y: 2 / (1 - X - Y),
        )
    P = np.maximum(X / X.sum(axis=1, keepdims=True) if family == "multinomial" else X, FLOOR)
    best, pays = np.vdot(X, np.log(P)), float(family == "poisson")
    return (
        P,
        lambda Y: 2 * (best - np.vdot(X, np.log(Y)) + pays * (Y.sum() - X.sum())),
        lambda Y: 2 * (pays - X / Y),
    )


def plain_gradient(family, X, k, goal, limit, seed):
    """Mørup and Hansen's alternating steps in NumPy, until the loss is `goal` or time is up."""
    started, rng = time.perf_counter(), np.random.default_rng(seed)
    P, loss, gradient = plain_loss(family, X)
    B = np.full((k, len(X)), 0.1 / len(X))
    B[np.arange(k), rng.choice(len(X), k, replace=False)] += 0.9
    S = np.full((len(X), k), 1 / k)

    def descend(weights, slopes, fitted, step, value):
        slopes -= np.einsum("ij,ij->i", slopes, weights)[:, None]
        for _ in range(30):
            trial = np.maximum(weights - step * slopes, 0)
            trial /= trial.sum(axis=1, keepdims=True)
            if (lower := loss(Y := fitted(trial))) < value:
                return trial, Y, 1.2 * step, lower
            step /= 2
        return weights, fitted(weights), 1e3 * step, value

    Y, steps = S @ (B @ P), [1 / np.abs(X).sum(axis=1).mean()] * 2
    value = loss(Y)
    while value > goal and time.perf_counter() - started < limit:
        Z = B @ P
        S, Y, steps[0], value = descend(S, gradient(Y) @ Z.T, Z.__rmatmul__, steps[0], value)
        B, Y, steps[1], value = descend(
            B, S.T @ gradient(Y) @ P.T, lambda B, S=S: S @ (B @ P), steps[1], value
        )
    return time.perf_counter() - started, float(value)


def smooth_losses(options):
    records = []
    for name, (family, make, k) in chosen(smooth_cases(options.data), options).items():
        X = make()
        own = harness.timed(our_smooth, family, X, k)
        euclidean = harness.timed(our_euclidean, X, k).seconds
        goal = float(np.median([model.rss_ for model in own.results]))
        record = {"data": f"{name} {len(X)}×{X.shape[1]}", "family": family, "k": k}
        record |= {"seconds": own.seconds, "loss": f"{goal:.6g}"}
        record["× Euclidean"] = own.seconds / euclidean
        if not options.no_peers:
            limit = min(options.limit, max(20 * own.seconds, 1.0))
            runs = sorted(plain_gradient(family, X, k, goal, limit, seed) for seed in range(5))
            seconds, value = runs[len(runs) // 2]
            record["gradient seconds"], record["gradient loss"] = seconds, f"{value:.6g}"
            record["ratio"] = f"{'over ' * (value > goal)}{seconds / own.seconds:.3g}"
        records.append(record)
    harness.print_table("Smooth losses against plain projected gradient", records)


def word_counts(n, p, k, words):
    rng = np.random.default_rng(0)
    topics = (rng.gamma(0.3, size=(k, p)) / np.arange(10, p + 10)).cumsum(axis=1)
    shares = rng.dirichlet(np.full(k, 0.2), n)
    topic = np.repeat(np.tile(np.arange(k), n), rng.multinomial(words, shares).ravel())
    columns = np.empty(n * words, int)
    for j in range(k):
        columns[topic == j] = topics[j].searchsorted(rng.random((topic == j).sum()) * topics[j, -1])
    return sparse.csr_array((np.ones(n * words), (np.arange(n * words) // words, columns)), (n, p))


def large_inputs(options):
    def ring(n):
        return make_circles(n, factor=0.1, noise=0.05, random_state=0)[0]

    cases = {
        "kernel, ring": (ex.KernelArchetypes(7), lambda: ring(200_000)),
        "kernel, mixtures": (ex.KernelArchetypes(5), lambda: harness.planted(200_000, 20, 5)[0]),
        "multinomial, sparse": (
            ex.ProbabilisticArchetypes(8, family="multinomial"),
            lambda: word_counts(20_000, 10_000, 8, 150),
        ),
        "functional": (ex.FunctionalArchetypes(5), lambda: harness.planted(20_000, 200, 5)[0]),
        "bi-archetypes": (ex.Biarchetypes(4, 3), lambda: two_sided(200_000, 50, 4, 3, 0.1)),
    }
    records = []
    for name, (model, make) in chosen(cases, options).items():
        X = make()
        model.set_params(random_state=0).fit(X[:300])
        seconds = model.fit(X).fit_time_
        peak = harness.peak_bytes(model.fit, X)[0]
        records.append(
            {
                "fit": f"{name} {X.shape[0]:,}×{X.shape[1]:,}",
                "k": model.n_archetypes,
                "seconds": seconds,
                "peak MB": peak / 1e6,
                "R²": model.r2_,
            }
        )
    harness.print_table("Large inputs", records)


def main():
    options = harness.arguments(__doc__, ("kernel", "bi", "smooth", "large"), limit=30.0)
    if "kernel" in options.parts:
        cases = kernel_cases(options.data)
        against_peer("RBF kernel", cases, our_kernel, peer_kernel, kernel_scorer, options)
    if "bi" in options.parts:
        cases, patient = bi_cases(options.data), partial(peer_bi, tol=0.0)
        against_peer("Bi-archetypes", cases, our_bi, peer_bi, bi_scorer, options)
        if not options.no_peers:
            against_peer("The same, peer at tol=0", cases, our_bi, patient, bi_scorer, options)
    if "smooth" in options.parts:
        smooth_losses(options)
    if "large" in options.parts:
        large_inputs(options)


if __name__ == "__main__":
    main()
