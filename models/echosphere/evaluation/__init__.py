"""Comparing methods on the same echoes, and the report of it."""
