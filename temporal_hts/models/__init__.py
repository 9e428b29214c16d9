"""The model contract, and models of a series at one frequency."""
