"""Whole jobs, as the commands offer them."""
