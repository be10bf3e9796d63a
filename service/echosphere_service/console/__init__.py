"""The live console, and what it rests on: recent echoes, late labels, unknown targets and drift."""
