"""Gather pictures, and train the feed-forward networks on them."""
