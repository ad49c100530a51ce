"""Choosing k, the level of the simplex test, and the speed of paths and the bootstrap."""

import warnings

import joblib
import numpy as np
import pandas as pd
from sklearn import datasets

import extremal as ex

from .harness import arguments, load, planted, print_table, standardise, timed, timed_peer

NOISES = 0.02, 0.05, 0.1, 0.2, 0.3
# Data set: the k of the bootstrap, and the resamples that ParTIpy is given.
TIMED = {"pbmc": (8, 100), "letter": (10, 4)}


def path_of(X, seed=0, counts=10):
    return ex.archetype_path(ex.ArchetypalAnalysis(random_state=seed), X, counts)


def log_uniform(rng, low, high):
    return round(np.exp(rng.uniform(np.log(low), np.log(high))))


def choices(path):
    """The k of each rule. The elbow is the largest second difference of the loss or its log."""
    loss = path.table["loss"]
    aic = path.table["aic"].dropna()
    return {
        "best_k": path.best_k,
        "AIC": aic.idxmin() if len(aic) else None,
        "elbow": loss.diff().diff().idxmax() - 1,
        "elbow of log": np.log(loss.clip(1e-300)).diff().diff().idxmax() - 1,
    }


def on_mixtures(options):
    records = []
    for number in range(200):
        rng = np.random.default_rng([2027, number])
        n, p, k = log_uniform(rng, 200, 3000), log_uniform(rng, 10, 300), 2 + number % 7
        if number % 10 == 0:
            n, p = rng.integers(200, 250), rng.integers(250, 301)
        noise, concentration = rng.choice(NOISES), rng.choice([0.3, 0.5, 1.0])
        path = path_of(planted(n, p, k, rng, noise, concentration)[0], number)
        right = {rule: found == k for rule, found in choices(path).items()}
        records.append({"k": k, "noise": noise, "wide": p > n, **right})
    table = pd.DataFrame(records)
    parts = {"all": table, "p > n": table[table["wide"]], "k = 7, 8": table[table["k"] > 6]}
    parts |= {f"noise {noise}": part for noise, part in table.groupby("noise")}
    print_table(
        "Planted mixtures in which the rule finds the true k",
        [
            {"mixtures": name, "count": len(part), **part.iloc[:, 3:].sum()}
            for name, part in parts.items()
        ],
    )


def spherical(rng, n, number):
    return rng.normal(size=(n, (5, 6, 7, 8, 10, 15, 30, 60, 120, 300)[number % 10]))


def few_columns(rng, n, number):
    return rng.normal(size=(n, 2 + number % 3))


def low_rank(rng, n, number):
    rank, p = 1 + number % 6, log_uniform(rng, 10, 100)
    return rng.normal(size=(n, rank)) @ rng.normal(size=(rank, p)) + 0.3 * rng.normal(size=(n, p))


def autocorrelated(rng, n, number):
    places = np.arange(log_uniform(rng, 5, 60))
    correlations = (0.5, 0.8, 0.95)[number % 3] ** np.abs(places - places[:, None])
    return rng.multivariate_normal(0 * places, correlations, n)


def on_clouds(options):
    records = []
    for name, cloud, count in (
        ("spherical, p 5-300", spherical, 60),
        ("spherical, p 2-4", few_columns, 30),
        ("rank 1-6 plus noise", low_rank, 30),
        ("autocorrelated, 0.5-0.95", autocorrelated, 30),
    ):
        rngs = [np.random.default_rng([2028, number]) for number in range(count)]
        clouds = (cloud(rng, log_uniform(rng, 200, 3000), i) for i, rng in enumerate(rngs))
        unclear = sum(path_of(X).best_k is None for X in clouds)
        records.append({"Gaussian cloud": name, "count": count, "no clear k": unclear})
    print_table("Clouds without archetypes", records)


def on_real_data(options):
    tables = {
        "toy": load(options.data, "toy"),
        "iris, scaled": standardise(datasets.load_iris().data),
        "wine, scaled": standardise(datasets.load_wine().data),
        "body, scaled": standardise(load(options.data, "body")),
        "digits": datasets.load_digits().data,
        **{
            name: load(options.data, name)
            for name in ("khan", "pbmc", "samson", "jasper", "letter")
        },
    }
    paths = {name: path_of(X) for name, X in tables.items()}
    print_table(
        "Real data",
        [{"data": name, **choices(p), "suggested_k": p.suggested_k} for name, p in paths.items()],
    )


def simplex_level(options):
    records = []
    for name, count, draw in (
        ("Gaussian, 100×5", 100, lambda rng: rng.normal(size=(100, 5))),
        ("exponential, 100×5", 100, lambda rng: rng.exponential(size=(100, 5))),
        ("log-normal, 60×200", 100, lambda rng: rng.lognormal(size=(60, 200))),
        ("correlated Gaussian, 100×5", 50, lambda rng: rng.normal(size=(100, 5)).cumsum(axis=1)),
        ("3 archetypes, 100×5", 25, lambda rng: planted(100, 5, 3, rng)[0]),
        ("3 archetypes, 60×200", 25, lambda rng: planted(60, 200, 3, rng)[0]),
    ):
        clouds = (draw(np.random.default_rng([2029, number])) for number in range(count))
        model = ex.ArchetypalAnalysis(3, random_state=0)
        tests = [ex.simplex_test(model.fit(X), X, 19) for X in clouds]
        records.append(
            {
                "data": name,
                "count": count,
                "t-ratio": sum(test.p_value <= 0.05 for test in tests),
                "R²": sum(test.r2_p_value <= 0.05 for test in tests),
            }
        )
    print_table("Simplex tests with p ≤ 0.05, k = 3", records)


def our_path(X, seed):
    return path_of(X, seed).best_k


def our_bootstrap(X, k, count, seed):
    ex.bootstrap(ex.ArchetypalAnalysis(k, random_state=seed).fit(X), X, count)


def annotated(X):
    import anndata
    import partipy

    data = anndata.AnnData(obsm={"X": X.astype(np.float32)}, shape=(len(X), 0))
    partipy.set_obsm(data, "X", X.shape[1])
    return data


def partipy_fit(X, k, seed):
    import partipy

    partipy.AA(n_archetypes=k, seed=seed).fit(X.astype(np.float32))


def brief_workers():
    """ParTIpy's worker processes last from the warm-up to the timed call, and not much longer."""
    return joblib.parallel_config("loky", idle_worker_timeout=5)


def partipy_path(X, last, seed):
    import partipy

    counts = list(range(2, last + 1))  # Its default range starts at 2.
    with brief_workers():
        partipy.compute_selection_metrics(annotated(X), n_archetypes_list=counts, seed=seed)


def partipy_bootstrap(X, k, count, seed):
    import partipy

    with brief_workers():
        partipy.compute_bootstrap_variance(annotated(X), count, [k], seed=seed)


def speed(options):
    small, records = np.random.default_rng(0).normal(size=(60, 4)), []

    def peer(function, *args, warm_up):
        runs = timed_peer(function, *args, warm_up=warm_up, seeds=range(1), limit=options.limit)
        return runs.seconds, runs.failure

    for name in options.only or TIMED:
        X, (k, count) = load(options.data, name), TIMED[name]
        jobs = {
            "path to k = 10": (our_path, (), partipy_path, (10,), (2,)),
            f"fit and {count} resamples": (
                our_bootstrap,
                (k, count),
                partipy_bootstrap,
                (k, count),
                (3, 8),
            ),
        }
        if count < 100:
            jobs["fit and 100 resamples, beside one fit"] = (
                our_bootstrap,
                (k, 100),
                partipy_fit,
                (k,),
                (3,),
            )
        for job, (ours, our_args, theirs, args, warm_up) in jobs.items():
            seconds = timed(ours, X, *our_args, seeds=range(3)).seconds
            records.append({"data": name, "job": job, "extremal, s": seconds})
            if not options.no_peers:
                other, failure = peer(theirs, X, *args, warm_up=(small, *warm_up))
                records[-1]["ParTIpy, s"] = failure or other
                if not failure or failure.startswith("over"):
                    records[-1]["ratio"] = other / seconds
    print_table("Speed", records)


PARTS = {
    "mixtures": on_mixtures,
    "clouds": on_clouds,
    "real": on_real_data,
    "simplex": simplex_level,
    "speed": speed,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", ex.DegenerateArchetypesWarning)
    options = arguments(__doc__, tuple(PARTS))
    for part in options.parts:
        PARTS[part](options)
