"""Questions about a whole collection: which images are duplicates, and which pairs show the same thing.

`duplicates` goes through these stages, and `pairs` through the first two:

    collection    read the images from the store
    links         vote for each image's matches, and verify a pair
    candidates    walk down the votes, to a graph of the images worth comparing
    comparison/   of two copies, which can stand in for the other and which is better
    keepers       find the best image of each part of the graph, and gather its matches
    membership    turn those into a group of `files`, with its `reasons`
"""
