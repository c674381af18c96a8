"""Runs as each Python of the tests starts, and spares it most of its garbage collections.

The tests start thousands of short processes that import Salt. Left alone, each spends a third of
its time on searching Salt's modules for garbage: as they load, in every fork, and again at exit.
"""

import atexit
import gc
import os

gc.set_threshold(200_000)
os.register_at_fork(after_in_child=gc.freeze)
atexit.register(gc.freeze)
