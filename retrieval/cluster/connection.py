"""The line to a Dask scheduler, on which nothing waits for ever."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from retrieval.common.wording import install_advice
from retrieval.errors import ArgumentError, ClusterError

if TYPE_CHECKING:
    from distributed import Client
    from distributed.deploy import Cluster

    AnyCluster: TypeAlias = str | Client | Cluster
else:
    AnyCluster = Any

PATIENCE = 60.0  # seconds: enough for a worker to restart, or to compile its kernels
CONNECT_SECONDS = 10.0
POLL_SECONDS = 0.5  # between asking the scheduler whether a worker that is slow to answer is still there


def reason(error: BaseException) -> str:
    """Another library's error, on one line."""
    return ": ".join([type(error).__name__, *str(error).strip().splitlines()[:1]])


class Connection:
    """A Client that the caller gave stays the caller's to close."""

    def __init__(self, cluster: AnyCluster, timeout: float = PATIENCE) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise ClusterError(f"using a cluster needs Dask: {install_advice('cluster')}") from error
        if not ((cluster and isinstance(cluster, str | Client)) or hasattr(cluster, "scheduler_address")):
            raise ArgumentError(
                f"a cluster is named by its scheduler's address, as in tcp://head:8786, not {cluster!r}"
            )
        if getattr(cluster, "asynchronous", False):  # its calls would return coroutines, on a loop that we block
            raise ArgumentError("an asynchronous Dask client or cluster cannot be used; give its scheduler's address")
        self.timeout, self._is_own = timeout, not isinstance(cluster, Client)
        try:
            seconds = min(timeout, CONNECT_SECONDS)
            self.client = (
                cluster if isinstance(cluster, Client) else Client(cluster, timeout=seconds, set_as_default=False)
            )
        except Exception as error:
            raise ClusterError(
                f"cannot reach a Dask scheduler at {cluster} ({reason(error)}); check the address, and that it runs"
            ) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._is_own:
            self.client.close()

    def threads(self) -> dict[str, int]:
        """Of each worker that the scheduler knows now, by its address."""
        return self._wait(lambda: asyncio.wait_for(self.client.nthreads(), self.timeout))

    def gather(self, calls: Iterable[tuple[str, Callable[[], Awaitable[Any]]]]) -> list[Any]:
        """Await calls to these workers together. One that fails, loses its worker or times out gives its exception."""

        async def watched(worker: str, call: Callable[[], Awaitable[Any]]) -> Any:
            task = asyncio.ensure_future(call())
            try:
                async with asyncio.timeout(self.timeout):
                    while not (await asyncio.wait([task], timeout=POLL_SECONDS))[0]:
                        if worker not in await self.client.nthreads():
                            raise ConnectionError("it has left the cluster")
                return task.result()
            finally:
                task.cancel()

        return self._wait(lambda: asyncio.gather(*(watched(*call) for call in calls), return_exceptions=True))

    def _wait(self, start: Callable[[], Awaitable[Any]]) -> Any:
        """Run on the client's event loop, where its methods give awaitables."""
        try:
            return self.client.sync(start, callback_timeout=2 * self.timeout)
        except (Exception, asyncio.CancelledError) as error:
            raise ClusterError(f"lost the Dask scheduler ({reason(error)}); start it and try again") from error
