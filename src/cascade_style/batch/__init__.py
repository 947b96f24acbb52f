"""Many pictures, through any `concurrent.futures` executor."""
