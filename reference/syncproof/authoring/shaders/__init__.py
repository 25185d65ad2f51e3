"""Heads, the shaders that are compiled with them and held to them, and pipelines."""
