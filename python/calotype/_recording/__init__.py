"""ct.open and ct.native. Everything here needs Pillow."""
