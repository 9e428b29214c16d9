"""Judging forecasts: backtests, tests of significance, and replays of a stock policy."""
