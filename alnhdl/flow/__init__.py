"""Synthesis, place and route, proofs and flashing."""

TIME_LIMIT = 900  # seconds, for each place and route
