"""What the columns and numbers of a table mean, whatever its format."""
