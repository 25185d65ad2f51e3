"""What people run: the command line, and the pages and explanations that it prints."""
