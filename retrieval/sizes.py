"""The size that pictures are worked at. It stands alone because decoding must know it without loading numpy."""

WORKING_AREA = 450_000
"""Pixels that every picture is scaled to before its features are found."""
