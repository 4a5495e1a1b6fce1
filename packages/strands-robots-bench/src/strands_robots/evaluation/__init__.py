"""Evaluations that last, spread and compare."""
