import numpy as np
import pandas as pd
import pytest
from oracles import frame

import temporal_hts as th

KEYS = pd.DataFrame({"state": list("AAABBB"), "town": list("xxyxxz"), "use": list("pqppqp")})


def test_temporal_nodes_run_from_coarse_to_fine():
    hierarchy = th.Hierarchy.temporal(4)
    assert hierarchy.aggregation.toarray().tolist() == [[1, 1, 1, 1], [1, 1, 0, 0], [0, 0, 1, 1]]


def test_every_node_sums_the_rows_that_it_names():
    hierarchy = th.Hierarchy.structural(KEYS, "(state/town)*use")
    assert len(hierarchy) == 1 + 2 + 2 + 4 + 4 + 6
    for node, weights in zip(
        hierarchy.nodes[list(KEYS)].to_numpy(), hierarchy.summing.toarray(), strict=True
    ):
        assert weights.tolist() == ((node == KEYS) | (node == "<all>")).all(axis="columns").tolist()


def test_keys_with_slashes_stay_distinct():
    hierarchy = th.Hierarchy.structural(pd.DataFrame({"a": ["x/y", "x"], "b": ["z", "y/z"]}), "a/b")
    assert hierarchy.bottoms == 2 and hierarchy.labels.is_unique


def test_an_unbalanced_tree_with_weights():
    table = pd.DataFrame(
        {
            "child": ["wheel", "frame", "spoke", "rim"],
            "parent": ["bike", "bike", "wheel", "wheel"],
            "n": [2, 1, 36, 1],
        }
    )
    hierarchy = th.Hierarchy.from_parents(table, weight="n")
    assert hierarchy.labels.tolist() == ["bike", "wheel", "frame", "rim", "spoke"]
    assert hierarchy.aggregation.toarray().tolist() == [[1, 2, 72], [0, 1, 36]]


@pytest.mark.parametrize(
    ("parents", "children", "cause"),
    [("ab", "cc", "'c' has more than one parent"), ("abc", "bca", "cycle")],
)
def test_bad_trees(parents, children, cause):
    with pytest.raises(th.InputError, match=cause):
        th.Hierarchy.from_parents(pd.DataFrame({"parent": list(parents), "child": list(children)}))


@pytest.mark.parametrize("structure", ["state/", "(state", "state/nowhere", "state*state", ""])
def test_bad_structures(structure):
    with pytest.raises(th.InputError):
        th.Hierarchy.structural(KEYS, structure)


def test_a_calendar_has_its_leap_day_and_only_whole_periods():
    hierarchy = th.Hierarchy.calendar("2024-01-10", "2024-03-31", ["D", "W", "M"])
    days = pd.Series(hierarchy.sizes).groupby(hierarchy.nodes["level"]).agg(list)
    assert days["M"] == [29, 31] and days["W"] == [7] * 11


def test_history_counts_nothing_before_a_launch():
    data = frame([[1, 2, 3], [np.nan, 10, 20]], state=["A", "B"]).dropna()
    history = th.Hierarchy.structural(data, "state").aggregate(data)
    assert history["y"].tolist() == [1, 12, 23, 1, 2, 3, 10, 20]


def test_a_parent_in_two_letter_cases_is_refused():
    table = pd.DataFrame({"child": ["a", "b"], "parent": ["Land", "LAND"]})
    with pytest.raises(th.InputError, match="'Land', 'LAND' differ only in letter case"):
        th.Hierarchy.from_parents(table)


@pytest.mark.parametrize("slip", ["LAND", "Land.", "\uff2cand"])
def test_a_slip_in_a_parent_makes_no_second_root(slip):
    links = pd.DataFrame({"child": ["Land", "a", "b"], "parent": ["World", "Land", slip]})
    for rows in (links, links.drop(1), links.drop(0)):
        with pytest.raises(th.InputError, match="differ only in"):
            th.Hierarchy.from_parents(rows)


def test_codes_that_differ_in_punctuation_are_nodes_of_their_own():
    links = pd.DataFrame({"child": ["1.1", "11", "a", "b", "tea"]})
    tree = th.Hierarchy.from_parents(links.assign(parent=["Tea", "Tea", "1.1", "11", "Tea"]))
    assert len(tree) == 6
