"""Pictures with no index: compare two, draw the evidence, align one with the other, and stitch many."""
