"""Mutation testing: how many of mutmut's small changes to the code make a test, or another command, fail."""
