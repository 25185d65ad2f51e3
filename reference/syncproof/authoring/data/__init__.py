"""Types and values on their way between NumPy and shaders."""
