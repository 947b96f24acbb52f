"""Compiled CPU kernels. numba builds them for this processor on first use and caches them on disk.

They work on flat float32 arrays, channels last. Each output element is computed by one thread in a fixed order, so
results repeat exactly, whatever the number of threads.
"""
