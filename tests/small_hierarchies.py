"""The hierarchies that the tests of reconciliation share, and residuals for any hierarchy."""

import pandas as pd

import temporal_hts as th

PAIR = th.Hierarchy.from_matrix([[1, 1]], labels=["all", "a", "b"])
TREE = th.Hierarchy.structural(
    pd.DataFrame({"state": list("AABB"), "town": list("wxyz")}), "state/town"
)
TIME = th.Hierarchy.temporal(4)


def linked_residuals(hierarchy, rng, periods, noise=1.0):
    """Errors that add up, and `noise` of each node's own."""
    coherent = hierarchy.summing @ rng.normal(size=(hierarchy.bottoms, periods))
    return coherent + noise * rng.normal(size=coherent.shape)
