"""Where echoes are compared. The rest of the recognizer knows only `space.Space`."""
