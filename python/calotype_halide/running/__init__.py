"""Calls any compiled pipeline, through its metadata."""
