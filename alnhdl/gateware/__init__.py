"""Amaranth components, one core per architecture."""
