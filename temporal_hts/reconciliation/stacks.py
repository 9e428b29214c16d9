"""Stacks, the one shape in which reconciliation holds values, from and to callers' arrays.

A stack has three axes. For a structure crossed with time they are series, temporal nodes and
columns. For any other hierarchy they are separate problems, nodes and columns. A column is a step
ahead, a period of residuals or a sample path.
"""

import numpy as np

from temporal_hts.arrays import Floats
from temporal_hts.errors import InputError
from temporal_hts.hierarchy.hierarchy import CrossHierarchy, Hierarchy
from temporal_hts.io.numbers import LARGEST


def has_time(hierarchy: Hierarchy) -> bool:
    """Whether a stack's first axis is of series and its second of temporal nodes."""
    return hierarchy.timed or isinstance(hierarchy, CrossHierarchy)


def as_stack(data: object, hierarchy: Hierarchy, name: str) -> Floats:
    """A caller's array as a stack."""
    array = _numbers(data, name)
    if array.size and np.fmax.reduce(np.abs(array), axis=None) > LARGEST:
        raise InputError(f"{name} has an infinite or too large value")
    nodes = len(hierarchy)
    if isinstance(hierarchy, CrossHierarchy) and array.size:
        if array.shape[:2] == hierarchy.shape and array.ndim <= 3:
            return array.reshape(*hierarchy.shape, -1)
        if array.shape[:1] == (nodes,) and array.ndim <= 2:
            return array[np.argsort(hierarchy.order)].reshape(*hierarchy.shape, -1)
    elif array.size and array.ndim == 3 and array.shape[1] == nodes:
        return array
    elif array.size and array.shape[:1] == (nodes,) and array.ndim <= 2:
        return array.reshape(1, nodes, -1)
    raise InputError(
        f"{name} must have a row for each of {nodes:,} nodes, but has shape {array.shape}"
    )


def shaped_like(stack: Floats, data: object, hierarchy: Hierarchy) -> Floats:
    """Undo `as_stack`."""
    return np.asarray(paths_like(stack[None], np.asarray(data).shape, hierarchy)[0])


def as_path_stacks(samples: object, hierarchy: Hierarchy) -> Floats:
    """An array of paths as a stack for each path."""
    array = _numbers(samples, "samples")
    if array.ndim < 2 or not len(array):
        raise InputError(f"samples must be paths by nodes by steps, but has shape {array.shape}")
    shape = as_stack(array[0], hierarchy, "Each path of samples").shape
    if isinstance(hierarchy, CrossHierarchy) and array.shape[1:3] != hierarchy.shape:
        array = array[:, np.argsort(hierarchy.order)]
    return array.reshape(len(array), *shape)


def paths_like(paths: Floats, shape: tuple[int, ...], hierarchy: Hierarchy) -> Floats:
    """Undo `as_path_stacks`, for paths that each had this `shape`."""
    if isinstance(hierarchy, CrossHierarchy) and shape[:2] != hierarchy.shape:
        paths = paths.reshape(len(paths), len(hierarchy), -1)[:, hierarchy.order]
    return paths.reshape(len(paths), *shape)


def as_problems(hierarchy: Hierarchy, stack: Floats) -> Floats:
    """A stack as separate problems by nodes, in the hierarchy's order, by columns."""
    return hierarchy.by_node(stack)[None] if isinstance(hierarchy, CrossHierarchy) else stack


def from_problems(hierarchy: Hierarchy, problems: Floats) -> Floats:
    """Undo `as_problems`, with the upper nodes rebuilt from the bottom ones."""
    bottom = problems[:, hierarchy.uppers :]
    if isinstance(hierarchy, CrossHierarchy):
        bottom = bottom.reshape(hierarchy.structure.bottoms, hierarchy.time.bottoms, -1)
    return hierarchy.spread(bottom)


def _numbers(data: object, name: str) -> Floats:
    try:
        return np.asarray(data, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers: {error}") from error
