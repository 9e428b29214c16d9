"""Aggregation matrices over products and places: from key columns, or from parents and children."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from temporal_hts.arrays import Array, Ints
from temporal_hts.errors import InputError, listed
from temporal_hts.io.grouping import compact, group_rows
from temporal_hts.io.keys import bare_labels, key_text
from temporal_hts.io.numbers import read_numbers
from temporal_hts.io.sheet import Sheet
from temporal_hts.io.table import DEFAULT_KEY, as_sheet, find_column, need_column
from temporal_hts.typing import Table

ALL = "<all>"
TOTAL = "total"

# Each crossed key doubles the levels. A monthly plan of 300,000 nodes takes about 1.5 GB.
MOST_KEYS = 12
MOST_NODES, MOST_NODES_PER_SERIES = 300_000, 16  # a structure is refused if it is over both
_MOST_MEMBERSHIPS = 100_000_000  # bottom series times levels

_Group = frozenset[str]


class Nodes(NamedTuple):
    """What a `Hierarchy` is made of."""

    aggregation: sparse.csr_array
    columns: dict[Hashable, Array]
    groups: Ints
    names: list[str]


def parse(structure: str) -> tuple[list[str], list[list[str]]]:
    """The keys of a structure such as "(state/region)*purpose", and those of each of its levels.

    "/" nests and "*" crosses, and "/" binds tighter. Levels run from the total to the bottom.
    """
    if not isinstance(structure, str):
        raise InputError(f"structure must be text such as 'state/store', not {structure!r}")
    tokens = [token.strip() for token in re.split(r"([()/*])", structure) if token.strip()]
    keys = [token for token in tokens if token not in "()/*"]
    if len(set(keys)) < len(keys):
        raise InputError(f"structure {structure!r} names a key twice")
    if len(keys) > MOST_KEYS:
        raise InputError(
            f"structure {structure!r} has {len(keys)} keys, over the limit of {MOST_KEYS}"
        )
    rest = ["", *reversed(tokens)]

    def fault(wanted: str) -> InputError:
        found = repr(rest[-1]) if rest[-1] else "the end"
        return InputError(f"structure {structure!r} has {found} where {wanted} should be")

    def single() -> set[_Group]:
        if rest[-1] in ")/*":
            raise fault("a column name")
        if (token := rest.pop()) != "(":
            return {frozenset(), frozenset([token])}
        groups = crossed()
        if rest[-1] != ")":
            raise fault("')'")
        rest.pop()
        return groups

    def nested() -> set[_Group]:
        groups = single()
        while rest[-1] == "/" and rest.pop():
            outer = max(groups, key=len)
            groups |= {outer | inner for inner in single()}
        return groups

    def crossed() -> set[_Group]:
        groups = nested()
        while rest[-1] == "*" and rest.pop():
            others = nested()
            groups = {a | b for a in groups for b in others}
        return groups

    places = [sorted(keys.index(key) for key in group) for group in crossed()]
    if rest[-1]:
        raise fault("'/' or '*'")
    return keys, [[keys[i] for i in group] for group in sorted(places, key=lambda g: (len(g), g))]


def labels_or_all(column: pd.Series) -> pd.Series:
    """A key column as text, in which an empty label means that the key is summed over."""
    return key_text(column).fillna(ALL).replace("", ALL)


def from_keys(table: Table | Sheet, structure: str) -> Nodes:
    """Nodes for each level of `structure`. Only combinations that occur are nodes."""
    keys, levels = parse(structure)
    frame = as_sheet(table).frame
    if frame.empty:
        raise InputError("The table of keys has no rows")
    frame = frame.rename(columns={need_column(frame, key, "key"): key for key in keys})
    leaves = group_rows(frame, keys)[1]
    codes, labels = {}, {}
    for key in keys:
        codes[key], distinct = pd.factorize(leaves[key], sort=True)
        labels[key] = np.append(np.asarray(distinct.astype(str), object), ALL)
        if ALL in labels[key][:-1]:
            raise InputError(f"Key column {key!r} holds {ALL!r}, which marks a total. Rename it")
    members, examples = [], []
    room = max(MOST_NODES, MOST_NODES_PER_SERIES * len(leaves))
    too_large = InputError(
        f"structure {structure!r} makes {len(levels):,} levels over {len(leaves):,} series, which "
        "is too many totals to hold. Cross fewer keys, or nest some with '/'"
    )
    if len(levels) * len(leaves) > _MOST_MEMBERSHIPS:
        raise too_large
    for level in levels:
        member, count = np.zeros(len(leaves), np.int64), 1
        for key in level:
            member, kept = compact(member * len(labels[key]) + codes[key], count * len(labels[key]))
            count = len(kept)
        if (room := room - count) < 0:
            raise too_large
        example = np.empty(count, np.int64)
        example[member] = np.arange(len(leaves))
        members.append(member)
        examples.append(example)
    sizes = [len(example) for example in examples]
    offsets = np.cumsum([0, *sizes])
    rows = np.concatenate([m + o for m, o in zip(members[:-1], offsets, strict=False)])
    entries = np.ones(len(rows)), (rows, np.tile(np.arange(len(leaves)), len(levels) - 1))
    groups = np.repeat(np.arange(len(levels)), sizes)
    leaf = np.concatenate(examples)
    columns: dict[Hashable, Array] = {}
    for key in keys:
        kept = np.array([key in level for level in levels])[groups]
        columns[key] = labels[key][np.where(kept, codes[key][leaf], -1)]
    matrix = sparse.csr_array(entries, shape=(offsets[-2], len(leaves)))
    return Nodes(matrix, columns, groups, ["/".join(level) or TOTAL for level in levels])


def from_parents(
    table: Table | Sheet, child: Hashable, parent: Hashable, weight: Hashable | None
) -> Nodes:
    """Nodes of a tree, or of several, whose leaves may lie at any depth."""
    sheet = as_sheet(table)
    frame = sheet.frame
    child, parent = need_column(frame, child, "child"), need_column(frame, parent, "parent")
    links = pd.DataFrame(
        {"child": _names(frame[child]), "parent": _names(frame[parent]), "weight": 1.0}
    )
    if weight is not None:
        links["weight"] = read_numbers(frame[need_column(frame, weight, "weight")], sheet.spelling)
    if links.empty or links["child"].isna().any():
        raise InputError(f"Column {child!r} must name a node in every row")
    links = links.drop_duplicates()
    if len(twice := links[links["child"].duplicated(keep=False)]):
        name = twice["child"].iloc[0]
        claims = twice["parent"][twice["child"] == name].fillna("none")
        raise InputError(f"Node {name!r} has more than one parent: {listed(claims)}")
    names = pd.Index(pd.concat([links["child"], links["parent"].dropna()]).unique()).sort_values()
    _refuse_misspelt_parents(links)
    links = links.dropna(subset="parent")
    if links["weight"].isna().any():
        raise InputError(f"Node {listed(links['child'][links['weight'].isna()])} has no weight")
    above, share = np.full(len(names), -1), np.ones(len(names))
    linked = names.get_indexer(links["child"])
    above[linked], share[linked] = names.get_indexer(links["parent"]), links["weight"]
    depth = _depths(above, names)
    is_leaf = ~np.isin(np.arange(len(names)), above)
    deepest = int(depth[~is_leaf].max(initial=-1)) + 1
    groups = np.where(is_leaf, deepest, depth)
    order = np.argsort(groups, kind="stable")
    place = np.argsort(order)
    node = np.flatnonzero(is_leaf)
    leaf, product = np.arange(len(node)), np.ones(len(node))
    matrix = sparse.csr_array(((~is_leaf).sum(), len(node)))
    while (rising := above[node] >= 0).any():
        node, leaf, product = node[rising], leaf[rising], product[rising]
        node, product = above[node], product * share[node]
        matrix += sparse.csr_array((product, (place[node], leaf)), shape=matrix.shape)
    level_names = [*(f"depth {d}" for d in range(deepest)), "bottom"]
    return Nodes(matrix, {child: np.asarray(names[order], object)}, groups[order], level_names)


def from_weights(matrix: sparse.csr_array, names: pd.Index) -> Nodes:
    """Nodes of any matrix. A run of rows that share no bottom node is a level."""
    matrix.eliminate_zeros()
    by_column = matrix.tocsc()
    previous = np.append(-1, by_column.indices)[:-1]
    previous[by_column.indptr[:-1][np.diff(by_column.indptr) > 0]] = -1
    clash = np.full(matrix.shape[0], -1)
    np.maximum.at(clash, by_column.indices, previous)
    starts = [0][: matrix.shape[0]]
    for row, earlier in enumerate(clash.tolist()):
        if earlier >= starts[-1]:
            starts.append(row)
    groups = np.repeat(np.arange(len(starts) + 1), np.diff([*starts, matrix.shape[0], len(names)]))
    levels = [*(f"depth {d}" for d in range(len(starts))), "bottom"]
    return Nodes(matrix, {"node": np.asarray(names, object)}, groups, levels)


def from_summing(table: Table | Sheet, tags: Mapping[str, Sequence[str]] | None) -> Nodes:
    """Nodes of a matrix that has a labelled row for every node, the bottom ones among them."""
    sheet = as_sheet(table)
    frame = sheet.frame
    label = find_column(frame, DEFAULT_KEY) or frame.columns[0]
    rows, weights = pd.Index(key_text(frame[label])), frame.drop(columns=label)
    bottom = pd.Index(weights.columns).astype(str).str.strip()
    if rows.has_duplicates or not bottom.isin(rows).all():
        raise InputError(
            "A summing matrix must have one row for each node, the bottom ones included, named in "
            f"a column {DEFAULT_KEY!r}. For upper rows alone, use th.Hierarchy.from_matrix"
        )
    if all(isinstance(dtype, pd.SparseDtype) for dtype in weights.dtypes):
        matrix = sparse.csr_array(weights.sparse.to_coo(), dtype=np.float64)
    else:
        text = [name for name, dtype in weights.dtypes.items() if dtype.kind not in "biuf"]
        for name in text:
            weights[name] = read_numbers(weights[name], sheet.spelling)
        matrix = sparse.csr_array(weights.to_numpy(np.float64))
    identity = sparse.eye_array(len(bottom), format="csr")
    if not np.isfinite(matrix.data).all() or (matrix[rows.get_indexer(bottom)] != identity).nnz:
        raise InputError(
            "A summing matrix must be finite, and a bottom node the sum of itself only"
        )
    upper = rows[~rows.isin(bottom)]
    if tags is None:
        return from_weights(matrix[rows.get_indexer(upper)], upper.append(bottom))
    level = pd.Series({str(node): name for name, nodes in tags.items() for node in nodes})
    if len(odd := rows.symmetric_difference(level.index)):
        raise InputError(
            f"tags and the summing matrix must name the same nodes, unlike {listed(odd)}"
        )
    finest = set(level[bottom])
    if len(finest) > 1 or finest & set(level[upper]):
        raise InputError("tags must give the bottom nodes one level, of their own")
    names = [*(name for name in tags if name in set(level[upper])), *finest]
    groups = pd.Index(names).get_indexer(level[upper.append(bottom)])
    upper = upper[np.argsort(groups[: len(upper)], kind="stable")]
    labels = np.asarray(upper.append(bottom), object)
    return Nodes(matrix[rows.get_indexer(upper)], {"node": labels}, np.sort(groups), names)


def _names(column: pd.Series) -> pd.Series:
    """Nodes as text. A column of whole numbers with a blank for the root arrives as floats."""
    text = key_text(column)
    return text.mask(text == "")


def _refuse_misspelt_parents(links: pd.DataFrame) -> None:
    """A parent with no row of its own is a root, which a slip in its name would make by mistake."""
    roots = links[links["parent"].notna() & ~links["parent"].isin(links["child"])]
    names = pd.concat([links["child"], roots["parent"].drop_duplicates()], ignore_index=True)
    bare = bare_labels(names)
    for place in np.flatnonzero(bare.duplicated() & (names.index >= len(links))):
        own = roots["child"][roots["parent"] == names[place]]
        if len(alike := names[(bare == bare[place]) & ~names.isin(own)]) > 1:
            raise InputError(
                f"Nodes {listed(alike)} differ only in letter case or punctuation. Spell them "
                "alike, or if they are different, give each a row as a child with no parent"
            )


def _depths(above: Ints, names: pd.Index) -> Ints:
    """Steps from each node to its root, by jumps that double."""
    depth, jump = (above >= 0).astype(np.int64), above.copy()
    for _ in range(len(above).bit_length()):
        rising = np.flatnonzero(jump >= 0)
        depth[rising] += depth[jump[rising]]
        jump[rising] = jump[jump[rising]]
    if (jump >= 0).any():
        cycle = [int(jump.max())]
        while above[cycle[-1]] != cycle[0]:
            cycle.append(int(above[cycle[-1]]))
        raise InputError(f"Nodes {listed(names[cycle])} form a cycle")
    return depth
