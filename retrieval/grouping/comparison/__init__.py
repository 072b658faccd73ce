"""Two copies of one photograph: whether one can stand in for the other, and which is more worth keeping."""
