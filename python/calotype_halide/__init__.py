"""Builds and runs Halide generators for `calotype compare FILE`, `apply` and `generate`.

The command starts this package in a process of its own, so neither Halide nor a user's code is
ever loaded into the caller. Nothing here is for other programs to import.
"""
