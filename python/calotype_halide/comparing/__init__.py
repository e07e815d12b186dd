"""The candidates of `calotype compare FILE`. The command times and ranks them."""
