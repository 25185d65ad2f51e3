"""Files for other tools: Graphviz and Perfetto."""
