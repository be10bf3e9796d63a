"""Planning an update: which frames take new samples, and which old ones make room."""
