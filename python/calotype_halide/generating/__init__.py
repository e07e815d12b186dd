"""`calotype generate`."""
