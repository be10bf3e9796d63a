"""Clients and wire format of the echosphere service."""
