"""Recognition quality under every condition that a default must meet, beside peers."""
