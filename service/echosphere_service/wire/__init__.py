"""Echoes from bytes and decisions to bytes, the same for REST and the stream."""
