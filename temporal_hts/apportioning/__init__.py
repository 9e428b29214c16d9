"""Splitting a forecast along a new dimension, by forecast shares."""
