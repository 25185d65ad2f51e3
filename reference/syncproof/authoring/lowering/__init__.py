"""From what was declared to a graph document, and the mistakes that show on the way."""
