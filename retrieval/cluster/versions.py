"""Clients and workers must run the same code: other features would spoil an index without any sign of it."""

from importlib.metadata import version

from retrieval.errors import ClusterError


def own_version() -> str:
    return version("retrieval")


def version_mismatch(clients: str) -> ClusterError | None:
    """On a worker: the error to answer with, if any."""
    if clients == own_version():
        return None
    return ClusterError(f"a worker has retrieval {own_version()} and this machine {clients}; install the same on both")
