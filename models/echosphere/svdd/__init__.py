"""Support vector data description: the least sphere around samples in a kernel's feature space."""
