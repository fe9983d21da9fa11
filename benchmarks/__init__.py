"""Timings and scores beside peers. Run each from the project's root: python -m benchmarks.NAME."""
