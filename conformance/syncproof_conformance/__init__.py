"""The conformance suite, its test device and the command line."""
