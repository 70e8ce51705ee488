"""Runs: training that is kept in a folder and survives being stopped."""
