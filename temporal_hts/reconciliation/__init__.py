"""Making forecasts over a hierarchy agree."""
