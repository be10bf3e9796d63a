"""Measurements of speed and recognition quality. Run them with `scripts/bench`."""
