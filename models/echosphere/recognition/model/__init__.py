"""What a model holds: samples, frames, geometry and calibration, and its file."""
