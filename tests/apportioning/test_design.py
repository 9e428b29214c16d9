"""The normal equations by their structure, against the design written out."""

import numpy as np
import pandas as pd
import pytest
from oracles import frame
from scipy import special

import temporal_hts as th
from temporal_hts.apportioning.design import Equations, centred, in_proportion
from temporal_hts.apportioning.likelihoods import _trigamma
from temporal_hts.apportioning.regression import REGRESSIONS


@pytest.mark.parametrize("portions", [3, 40])  # solved directly, and by Woodbury's identity
@pytest.mark.parametrize("covariates", [0, 2])
@pytest.mark.parametrize("proportional", [True, False])
def test_the_equations_equal_those_of_a_dense_design(portions, covariates, proportional):
    rng, periods = np.random.default_rng(0), 12
    terms, shape = rng.normal(size=(1, 3, periods)), (1, portions, periods)
    offered = (rng.random(shape) > 0.1) & (np.arange(periods) != 4)
    centre, residuals = in_proportion(rng.random(shape) * offered), rng.normal(size=shape) * offered
    weights = centre * rng.uniform(1, 5, periods if proportional else shape)
    shared = centred(rng.normal(size=(1, covariates, portions, periods)), centre)
    equations = Equations(terms, centre, residuals, weights, shared, proportional)

    own = np.einsum("jk,pt->jpkt", np.eye(portions)[1:], terms[0]).reshape(-1, portions, periods)
    dense = np.concatenate([centred(own[None], centre)[0], shared[0]])
    slopes = np.einsum("akt,kt->at", dense, residuals[0])
    information = np.einsum("akt,bkt,kt->ab", dense, dense, weights[0])
    np.testing.assert_allclose(equations.period_slopes()[0], slopes, atol=1e-12)
    np.testing.assert_allclose(equations.slope()[0], slopes.sum(axis=1), atol=1e-12)
    np.testing.assert_allclose(information @ equations.solve(slopes[None])[0], slopes, atol=1e-5)


@pytest.mark.parametrize("method", REGRESSIONS)
def test_wholes_that_are_fitted_together_get_what_each_gets_alone(method):
    rng, t = np.random.default_rng(1), np.arange(48)
    store = np.repeat(np.arange(5), [3, 3, 3, 2, 6])
    wave = np.sin(2 * np.pi * (t / 12 + rng.random((len(store), 1)))) * (store % 2)[:, None]
    values = rng.poisson(80 * np.exp(wave)).astype(float)
    values[1, :20] = values[store == 2, 30] = 0
    sales = frame(values, store=store, item=np.arange(len(store)))
    sales["price"] = np.where(sales["store"] == 0, sales["ds"].dt.month % 5, rng.random(len(sales)))
    options = {"by": "item", "keys": "store", "method": method, "covariates": "price"}
    together = th.fit_shares(sales, **options).coefficients
    alone = [th.fit_shares(own, **options).coefficients for _, own in sales.groupby("store")]
    assert set(together.query("term == 'cos 1'")["store"]) == {1, 3}
    pd.testing.assert_frame_equal(together, pd.concat(alone, ignore_index=True), atol=1e-6)


def test_trigamma():
    x = np.geomspace(1e-12, 1e8, 200)
    np.testing.assert_allclose(_trigamma(x), special.polygamma(1, x), rtol=1e-8)
