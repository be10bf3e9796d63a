"""From a stream entry to a committed decision."""
