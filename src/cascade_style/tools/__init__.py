"""Tools for choosing among recipes."""
