"""What people run: the command line, the pytest plug-in, the recorder, and the pages and explanations."""
