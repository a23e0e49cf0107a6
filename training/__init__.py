"""Trains the judge of the `auto` linkage on generated data: `python -m training`."""
