"""Image search by local features."""
