"""Timings beside peers, and long fault runs. `python -m benchmarks` runs the timings."""

import os

# Peers get the BLAS kernels made for this processor, whatever the environment pins.
os.environ.pop("OPENBLAS_CORETYPE", None)
