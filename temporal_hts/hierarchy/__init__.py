"""Hierarchies: labelled nodes and the matrix that sums them."""
