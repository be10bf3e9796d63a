"""Late labels: which echoes they name, learning them, and taking them back."""
