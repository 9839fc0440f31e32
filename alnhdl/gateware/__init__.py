"""Amaranth components, one core per architecture."""

ARCHS = ("parallel", "banked", "lazy", "adaptive")
