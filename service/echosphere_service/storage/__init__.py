"""Where models, their update logs and their streams are kept: SQLite or Redis."""
