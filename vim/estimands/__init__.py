"""Which feature sets are fitted, and how each row of a result weighs them."""
