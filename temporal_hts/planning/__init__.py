"""From history to numbers that a planner can use."""
