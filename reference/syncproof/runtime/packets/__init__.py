"""A plan's packets as they run: made ready once, then recorded and moved from state to state in every frame."""
