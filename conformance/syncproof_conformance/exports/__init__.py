"""A run's timestamps, for other tools."""
