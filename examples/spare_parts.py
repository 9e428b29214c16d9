"""Reorder points from intermittent history, and the service that they would have given."""

from pathlib import Path

import temporal_hts as th

parts = th.read(Path(__file__).with_name("synthetic_parts.csv"))
lead = {"lead_time": "lead_days", "lead_time_unit": "D"}

print(th.classify(parts)["demand_class"].value_counts())
print(th.reorder_points(parts, service_level=0.95, **lead).head().round(1))
print(th.replay(parts, holdout=18, service_level=[0.8, 0.9, 0.95], **lead).summary().round(2))
