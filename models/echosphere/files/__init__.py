"""Users' data files and the model file."""
