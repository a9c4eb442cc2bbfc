"""Comparing methods fairly: the same splits, features and threshold rule, and stored runs."""
