"""Questions about a whole collection: which images are duplicates, and which pairs show the same thing."""
