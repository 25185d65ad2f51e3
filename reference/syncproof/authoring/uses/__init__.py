"""How a task uses a view of a resource, and what real object that is in a frame."""
