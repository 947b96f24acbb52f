"""The studio page: a thin layer on the Python API."""
