"""Metrics and their intervals, calibration and thresholds."""
