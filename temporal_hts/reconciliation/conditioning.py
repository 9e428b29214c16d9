"""Reconciliation of counts by conditioning, which keeps them whole and never negative.

The nodes' forecasts are taken as independent, and their joint distribution is conditioned on
adding up (Corani, Azzimonti and Rubattu, 2024). It is sampled by bottom-up importance sampling
(Zambon, Azzimonti and Corani, 2024): from the smallest upper node to the largest, the paths of a
node's bottom nodes are resampled, by how often that node's own samples took the value of their sum.
"""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import sparse

from temporal_hts.arrays import Array, Floats, Ints
from temporal_hts.compute.jit import helper, kernel
from temporal_hts.compute.threads import blocks, each
from temporal_hts.errors import DataWarning, InputError, listed
from temporal_hts.hierarchy.hierarchy import Hierarchy

CONDITIONING = "conditioning"

# Weights have collapsed if they are worth fewer equal paths than this, and than this share.
_FEW_PATHS, _SMALL_SHARE = 200, 0.1
_VALUES_PER_PATH = 16  # in a node's table of frequencies; a wider range is counted in bins
_LARGEST = 2**31 - 1
_TILE = 128  # paths that are transposed together, within the fastest cache


class Rounds(NamedTuple):
    """For each round in turn: the bottom nodes to resample, and the upper ones that weigh them."""

    resampled: sparse.csr_array
    weighing: sparse.csr_array


def _rounds_of(aggregation: sparse.csr_array) -> Rounds:
    """A round for each node of a tree within the hierarchy, grown from the smallest nodes.

    A node that cuts across the tree, as a quarter does across pairs of months, is weighed with the
    smallest one that holds it. If none does, a last round resamples all the bottom nodes.
    """
    members = sparse.csr_array(aggregation != 0, dtype=np.int64)
    sizes, bottoms = np.diff(members.indptr), members.shape[1]
    branch, branch_size, tree = np.arange(bottoms), np.ones(bottoms, np.int64), []
    for node in np.argsort(sizes, kind="stable"):
        own = members.indices[members.indptr[node] : members.indptr[node + 1]]
        if len(own) and branch_size[np.unique(branch[own])].sum() == len(own):
            branch[own], branch_size[own[0]] = own[0], len(own)
            tree.append(node)
    resampled = sparse.vstack([members[tree], np.ones((1, bottoms), np.int64)], format="csr")
    shared = (members @ resampled.T).tocoo()
    holds = shared.data == sizes[shared.row]
    turn = np.full(len(sizes), len(tree))
    np.minimum.at(turn, shared.row[holds], shared.col[holds])
    entries = np.ones(len(sizes)), (turn, np.arange(len(sizes)))
    weighing = sparse.csr_array(entries, shape=(len(tree) + 1, len(sizes)))
    used = np.diff(weighing.indptr) > 0
    return Rounds(resampled[used], weighing[used])


def conditioned(samples: Floats, hierarchy: Hierarchy, rng: np.random.Generator) -> Floats:
    """Coherent paths from base ones, both as paths by separate problems by nodes by steps.

    An upper node whose samples are NaN has no say.
    """
    aggregation = hierarchy.aggregation
    if (aggregation.data % 1 != 0).any():
        raise InputError("Conditioning is for counts, but this hierarchy has fractional weights")
    samples = np.require(samples, np.float64, ["C", "W"])
    paths, problems, _, steps = samples.shape
    rounds = _rounds_of(aggregation)
    # Every problem uses the same shuffles, so that a series' paths do not depend on its batch.
    count = hierarchy.bottoms + rounds.weighing.shape[0]
    shuffles = rng.permuted(np.tile(np.arange(paths, dtype=np.uint32), (count, 1)), axis=1)
    offsets = rng.random(rounds.weighing.shape[0])
    matrices = [
        np.asarray(x, np.int64) for m in (aggregation, *rounds) for x in (m.indptr, m.indices)
    ]
    weights = aggregation.data.astype(np.int64)
    result = np.empty((problems * steps, len(hierarchy), paths))
    effective = np.full((problems * steps, hierarchy.uppers), float(paths))

    def work(own: slice) -> int:
        arrays: list[Array] = [*matrices, weights, shuffles, offsets, result, effective]
        return _condition(samples, own.start, own.stop, *arrays)

    if (faulty := max(each(work, blocks(problems * steps, samples.size)))) >= 0:
        raise InputError(
            f"Conditioning is for counts, but {hierarchy.name(faulty)} has a sample that is "
            "missing, fractional or over two billion. Use a projection, such as wls_struct"
        )
    _warn_of_collapse(effective, paths, hierarchy)
    return result.reshape(problems, steps, -1, paths).transpose(3, 0, 2, 1)


def _warn_of_collapse(effective: Floats, paths: int, hierarchy: Hierarchy) -> None:
    collapsed = effective < min(_FEW_PATHS, _SMALL_SHARE * paths)
    if not collapsed.any():
        return
    nodes = listed(map(hierarchy.name, np.flatnonzero(collapsed.any(axis=0)).tolist()), 3)
    count, ignored = collapsed.any(axis=1).sum(), int((effective == 0).any(axis=1).sum())
    warnings.warn(
        f"The weights collapsed in {count:,} of {len(effective):,} series and "
        f"steps: the forecasts of {nodes} and of their bottom nodes hardly overlap, so the result "
        "rests on few distinct paths. "
        + f"In {ignored:,} they do not overlap at all, and the upper one was left out. "
        * bool(ignored)
        + "Draw more paths, or use a projection",
        DataWarning,
        stacklevel=4,
    )


@kernel
def _condition(
    samples: Floats,
    first: int,
    last: int,
    starts: Ints,
    members: Ints,
    resampled_starts: Ints,
    resampled: Ints,
    weighing_starts: Ints,
    weighing: Ints,
    weights: Ints,
    shuffles: Array,
    offsets: Floats,
    result: Floats,
    effective: Floats,
) -> int:
    """Fill `result` for some problems and steps. Returns a node at fault, or -1.

    `effective` gets the effective number of paths under each upper node's weights.
    """
    paths, _, nodes, steps = samples.shape
    uppers, bottoms = len(starts) - 1, nodes - len(starts) + 1
    # Node i's values are in row[i] of `counts`. Reordering them frees that row, for the next node.
    counts, row = np.empty((nodes + 1, paths), np.int32), np.arange(nodes + 1)
    sums, picks = np.empty(paths, np.int64), np.empty(paths + 1, np.uint32)
    chosen, running = np.empty(paths, np.uint32), np.empty(paths)
    chance, trial = np.empty(paths), np.empty(paths)
    for task in range(first, last):
        given = samples[:, task // steps, :, task % steps]
        for start in range(0, paths, _TILE):
            for node in range(nodes):
                own = counts[row[node], start : start + _TILE]
                whole = _as_counts(given[start : start + _TILE, node], own)
                if not whole and not np.isnan(given[0, node]):
                    return node
        for bottom in range(bottoms):
            _reorder(counts, row, uppers + bottom, shuffles[bottom])
        for turn in range(len(offsets)):
            chance[:] = 1.0
            weighed = False
            for node in weighing[weighing_starts[turn] : weighing_starts[turn + 1]]:
                if np.isnan(given[0, node]):
                    continue
                _add_up(counts, row[uppers:], starts, members, weights, node, sums)
                effective[task, node] = _weigh(counts[row[node]], sums, chance, trial)
                if effective[task, node] > 0:
                    chance, trial, weighed = trial, chance, True
            if weighed:
                _pick(chance, offsets[turn], running, picks)
                shuffle = shuffles[bottoms + turn]
                for path in range(paths):
                    chosen[path] = picks[shuffle[path]]
                for entry in range(resampled_starts[turn], resampled_starts[turn + 1]):
                    _reorder(counts, row, uppers + resampled[entry], chosen)
        for node in range(nodes):
            made = result[task, node]
            if node < uppers:
                _add_up(counts, row[uppers:], starts, members, weights, node, sums)
            own = counts[row[node]]
            for path in range(paths):
                made[path] = sums[path] if node < uppers else own[path]
    return -1


@helper
def _as_counts(values: Floats, counts: Array) -> bool:
    whole = True
    for path in range(len(counts)):
        counts[path] = count = np.int32(values[path] if abs(values[path]) <= _LARGEST else 0.0)
        whole &= count == values[path]
    return whole


@helper
def _reorder(counts: Array, row: Ints, node: int, order: Array) -> None:
    before, after = counts[row[node]], counts[row[-1]]
    for path in range(len(order)):
        after[path] = before[order[path]]
    row[node], row[-1] = row[-1], row[node]


@helper
def _add_up(
    counts: Array, row: Ints, starts: Ints, members: Ints, weights: Ints, node: int, sums: Ints
) -> None:
    for path in range(len(sums)):
        sums[path] = 0
    for entry in range(starts[node], starts[node + 1]):
        weight, values = np.int32(weights[entry]), counts[row[members[entry]]]
        for path in range(len(sums)):
            sums[path] += np.int64(weight) * np.int64(values[path])


@helper
def _weigh(own: Array, sums: Ints, before: Floats, after: Floats) -> float:
    """Multiply weights by how often `own` is each sum. Returns the effective number of paths."""
    low, high = own[0], own[0]
    for path in range(len(own)):
        low, high = min(low, own[path]), max(high, own[path])
    width, shift = np.int64(high) - low, 0
    while width >> shift > _VALUES_PER_PATH * len(own):
        shift += 1
    outside = (width >> shift) + 1
    frequency = np.zeros(outside + 1, np.int32)
    for path in range(len(own)):
        frequency[np.uint64((np.int64(own[path]) - low) >> shift)] += 1
    total, squares = 0.0, 0.0
    scale = 1 / frequency.max()  # so that products over many nodes neither overflow nor vanish
    for path in range(len(sums)):
        place = min(np.uint64((sums[path] - low) >> shift), np.uint64(outside))
        after[path] = weight = before[path] * frequency[place] * scale
        total += weight
        squares += weight * weight
    return total * total / squares if squares > 0 else 0.0


@helper
def _pick(chance: Floats, offset: float, running: Floats, picks: Array) -> None:
    """Systematic resampling: each path is picked in proportion to its chance, to within one."""
    paths, total = len(chance), 0.0
    for path in range(paths):
        running[path] = total
        total += chance[path]
        picks[path] = 0
    last = paths - 1
    while chance[last] == 0:
        last -= 1
    scale = paths / total
    for path in range(last + 1):  # mark where its picks begin, over the mark of one that got none
        picks[min(np.uint32(running[path] * scale + offset), np.uint32(paths))] = path
    latest = picks[0]
    for place in range(paths):
        picks[place] = latest = max(latest, picks[place])
