"""Generators, mutators and planted faults that search for wrong plans."""
