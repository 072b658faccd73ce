"""What a command does when numba starts to compile: it says so, and a second process takes some of the kernels."""

import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from retrieval.cli.output import warn
from retrieval.common.parallel import count_workers

COMPILING = "Compiling kernels for this processor, which can take half a minute. Each is compiled once and cached."
POLL_SECONDS = 0.2
_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from retrieval.cli.compiling import verify_noise; verify_noise()"


@contextmanager
def attend_compiling(quiet: bool, workers: Callable[[], int | None]) -> Iterator[None]:
    """The second process ends with the command. What it has cached by then stays."""
    with ExitStack() as stack:

        def begin() -> None:
            if not quiet:
                warn(COMPILING)
            if count_workers(workers()) > 1:
                with suppress(OSError):
                    command, nowhere = [sys.executable, "-c", _PROGRAM, *sys.path], subprocess.DEVNULL
                    helper = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere)
                    stack.callback(stack.enter_context(helper).kill)

        stack.enter_context(_at_first_compile(begin))
        yield


@contextmanager
def _at_first_compile(action: Callable[[], None]) -> Iterator[None]:
    """A thread waits for the command to load numba, since many never need to."""
    finished = threading.Event()

    def watch() -> None:
        while not hasattr(event := sys.modules.get("numba.core.event"), "install_listener"):
            if finished.wait(POLL_SECONDS):
                return
        assert event is not None

        class Listener(event.Listener):  # type: ignore[name-defined]
            has_acted = False

            def on_start(self, _: object) -> None:
                if not self.has_acted:
                    self.has_acted = True
                    action()

            def on_end(self, _: object) -> None:
                pass

        with event.install_listener("numba:compile", Listener()):
            finished.wait()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        finished.set()


def verify_noise() -> None:
    """Compile the kernels of verification, half of all. Made-up features spare those that the command begins with."""
    import numpy as np

    from retrieval.extraction.extractor import featureless, shipped_extractor
    from retrieval.features.records import Features
    from retrieval.images import decode, load
    from retrieval.verification.features import QueryFeatures
    from retrieval.verification.verify import verify

    rng, picture = np.random.default_rng(0), featureless(decode(load(np.zeros((100, 100), np.uint8))))
    features = Features(rng.random((50, 4), np.float32) * 90 + 1, rng.random((50, 128), np.float32) / 6)
    query = QueryFeatures.fresh(shipped_extractor().model, picture, features, np.eye(3))
    verify(query, query)
