"""The open device, and the real objects on it."""
