"""The models of one process."""
