"""Timings beside peers, and long fault runs. `python -m benchmarks` runs the timings."""
