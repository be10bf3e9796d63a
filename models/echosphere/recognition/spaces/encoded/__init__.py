"""A learned encoder, whose spheres add their evidence to the template fit."""
