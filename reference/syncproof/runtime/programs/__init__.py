"""Admitting a declaration as a program, and what a program remembers from frame to frame."""
