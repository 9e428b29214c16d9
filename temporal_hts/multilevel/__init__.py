"""Models that look at a series at several frequencies."""
