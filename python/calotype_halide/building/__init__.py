"""From a generator's source to libraries, through a cache."""
