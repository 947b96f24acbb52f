"""Test the two papers' claims, and write the page that reports it."""
