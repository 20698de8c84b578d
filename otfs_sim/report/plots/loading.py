"""Imports Matplotlib whatever MPLBACKEND says.

A notebook's shell names a backend that this Python may lack. No plot here needs one, but the user's own may.
"""

import os
import sys
from contextlib import suppress

if "matplotlib" not in sys.modules and (backend := os.environ.pop("MPLBACKEND", None)):
    try:
        import matplotlib
    finally:
        os.environ["MPLBACKEND"] = backend
    with suppress(ValueError):
        matplotlib.rcParams["backend"] = backend
