"""An estimate of W, the covariance of base forecast errors, as a user looks at it."""

from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from temporal_hts.arrays import Floats
from temporal_hts.errors import InputError, check_cells
from temporal_hts.hierarchy.hierarchy import CrossHierarchy, Hierarchy
from temporal_hts.reconciliation.covariance import Covariance
from temporal_hts.reconciliation.cross import CrossCovariance
from temporal_hts.reconciliation.stacks import as_problems, as_stack


class ErrorCovariance:
    """What `th.covariance` returns. `np.asarray` and `covariance=` take it as its `matrix`.

    Nodes are in the hierarchy's order. Where several series each have their own temporal
    hierarchy, every array has a first axis for them.

    Examples:
        >>> pair = th.Hierarchy.from_matrix([[1, 1]], labels=["all", "a", "b"])
        >>> th.covariance(None, pair, "wls_struct").to_frame()
             all    a    b
        all  2.0  0.0  0.0
        a    0.0  1.0  0.0
        b    0.0  0.0  1.0
    """

    def __init__(
        self, hierarchy: Hierarchy, estimate: Covariance | CrossCovariance, residuals: Floats | None
    ) -> None:
        self.hierarchy, self._estimate, self._residuals = hierarchy, estimate, residuals

    @cached_property
    def matrix(self) -> Floats:
        """W in full, nodes by nodes. Reconciliation itself never forms it."""
        hierarchy, nodes = self.hierarchy, len(self.hierarchy)
        alike = isinstance(hierarchy, CrossHierarchy) or isinstance(self._estimate, CrossCovariance)
        check_cells("W", nodes * (1 if alike else len(np.atleast_2d(self.variances))), nodes)
        return self._by_node(self._estimate.times(as_stack(np.eye(nodes), hierarchy, "W")))

    @property
    def variances(self) -> Floats:
        """The diagonal of W, at any size."""
        return self._by_node(self._estimate.variances[:, :, None])[..., 0]

    @property
    def shrinkage(self) -> float | Floats | None:
        """The weight on the diagonal, from 0 to 1, or None if the method shrinks nothing.

        `mint_block_shrink` has one for each level of time, from the coarsest.
        """
        weights = self._estimate.shrinkage
        return float(weights[0]) if weights is not None and len(weights) == 1 else weights

    @property
    def residuals(self) -> Floats | None:
        """Those that W was estimated from, as nodes by periods, with NaN for gaps."""
        return None if self._residuals is None else self._by_node(self._residuals)

    def to_frame(self) -> pd.DataFrame:
        """W with the nodes' labels."""
        if self.matrix.ndim > 2:
            raise InputError(f"There is a W for each of {len(self.matrix):,} series. Use .matrix")
        return pd.DataFrame(self.matrix, self.hierarchy.labels, self.hierarchy.labels)

    def _by_node(self, stack: Floats) -> Floats:
        problems = as_problems(self.hierarchy, stack)
        return problems[0] if len(problems) == 1 else problems

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        return np.array(self.matrix, dtype, copy=copy)

    def __repr__(self) -> str:
        shrunk = self.shrinkage
        detail = f", shrunk by {shrunk:.3f}" if isinstance(shrunk, float) else ""
        return f"<ErrorCovariance of {len(self.hierarchy):,} nodes{detail}>"
