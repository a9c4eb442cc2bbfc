"""Sparse message passing, shared layers, and the one training loop."""
