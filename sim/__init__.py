"""Benches that hold gateware against the Python model."""
