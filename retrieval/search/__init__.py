"""Vote, verify, judge, expand. Importing the package or its options loads neither numpy nor numba."""
