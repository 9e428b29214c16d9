"""Pictures in matplotlib. Every function returns a figure."""

from temporal_hts.plots.comparisons import plot_ranks
from temporal_hts.plots.forecasts import plot_components, plot_levels
from temporal_hts.plots.plans import plot_structure
from temporal_hts.plots.stock import plot_classes

__all__ = ["plot_classes", "plot_components", "plot_levels", "plot_ranks", "plot_structure"]
