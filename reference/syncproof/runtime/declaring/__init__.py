"""What the runtime is given: a graph, with the code of its tasks."""
