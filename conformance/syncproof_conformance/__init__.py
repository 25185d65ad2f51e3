"""The conformance suite and its test device."""
