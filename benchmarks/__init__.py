"""Measurements for the docs. Each takes a picture folder, and none is part of the tests."""
