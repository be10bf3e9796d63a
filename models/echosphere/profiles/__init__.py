"""Range profiles: checks, preprocessing, noise estimate and simulator."""
