"""Routes of the streams: echoes in, decisions out, and dead letters."""
