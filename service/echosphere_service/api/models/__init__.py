"""Routes that ask a model or change it."""
