"""What can be asked about a graph or a finished plan. Nothing here takes part in compiling."""
