"""Evidence that builds up over the looks of a track."""
