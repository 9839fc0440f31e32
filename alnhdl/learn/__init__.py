"""Trainers: arrays in, a model out."""
