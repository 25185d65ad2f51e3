"""Generators and mutators that search for wrong plans."""
