"""Sorting the echoes that a model rejects into groups that a person can name."""

from echosphere.enrolment.groups import group_unknowns

__all__ = ["group_unknowns"]
