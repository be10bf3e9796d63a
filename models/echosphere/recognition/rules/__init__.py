"""Decision rules: the default one and the textbook's."""
