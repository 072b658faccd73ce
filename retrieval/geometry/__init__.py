"""Transforms of the plane, least-squares fits and RANSAC."""
