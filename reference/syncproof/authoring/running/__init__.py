"""A complete graph: its memory, its plan, and its frames."""
