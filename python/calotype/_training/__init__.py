"""The parts of Loader that are written in Python."""
