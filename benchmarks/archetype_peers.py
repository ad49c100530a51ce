"""The peers' archetypal analysis, each on its default settings, and one neutral scorer."""

import numpy as np

import extremal as ex


def spams(X, k, seed, **options):
    import spams

    return spams.archetypalAnalysis(np.asfortranarray(X.T), p=k, **options).T


def spams_robust(X, k, seed):
    return spams(X, k, seed, robust=True)


def partipy(X, k, seed):
    import partipy

    return partipy.AA(n_archetypes=k, seed=seed).fit(X.astype(np.float32)).Z


def archetypes(X, k, seed):
    import archetypes

    return archetypes.AA(k, random_state=seed).fit(X).archetypes_


def py_pcha(X, k, seed, delta=0):
    np.mat = np.asmatrix  # Removed from NumPy 2.
    np.random.seed(seed)
    from py_pcha import PCHA

    return np.asarray(PCHA(X.T, noc=k, delta=delta)[0]).T


def py_pcha_delta(X, k, seed):
    mean = X.mean(axis=0)  # It stretches about the origin.
    return py_pcha(X - mean, k, seed, delta=0.1) + mean


PEERS = {"SPAMS": spams, "ParTIpy": partipy, "archetypes": archetypes, "py_pcha": py_pcha}
WARM_UP = np.random.default_rng(0).normal(size=(60, 4)), 3


def loss(X, Z):
    """The residual share of the centred total, with each row's exact composition."""
    return 1 - ex.ArchetypalAnalysis.from_archetypes(Z).score(X)
