"""One process's copy of a model, which follows the update log and writes to it."""
