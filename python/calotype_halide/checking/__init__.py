"""Checks a schedule against its algorithm."""
