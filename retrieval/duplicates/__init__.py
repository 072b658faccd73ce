"""Which files are spare, which are copies or other views of each other, and moving the spare ones to the trash.

candidates   pairs that may be one whole picture, from the stored miniatures
proof        whether one file holds all of another: its `inventory`, its pixels by `reencoding`, and its `files` facts
readings     a file's inventory, pixels and faults, from one checked reading
reencoding   making a copy again, to compare with the real one in `planes` of pixels and in JPEG `coefficients`
streams      whether compressed pixels end where the picture does
spares       groups of a kept file and those that are proved spare beside it
similar      groups of copies and views, from the matches of their features
trash        moving files out and back
"""
