"""Settings of the whole process, which a command may change and the library may not."""

import errno
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

if sys.platform == "win32":
    from retrieval.common.windows import allow_long_paths

INTERRUPTED = 130
SHOW_CURSOR = "\x1b[?25h"
# Importing numba makes some 200,000 objects and no garbage; at Python's default of 700 they are scanned over and over.
OBJECTS_PER_COLLECTION = 300_000
START_SECONDS = 2.0  # after that the default returns: a few objects in a cycle can hold a whole decoded picture


def configure() -> None:
    """Call this before numpy and OpenCV are imported."""
    signal.signal(signal.SIGINT, _leave_at_once)
    _postpone_collections()
    if sys.platform == "win32":
        allow_long_paths()
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(variable, "1")
    os.environ["OPENCV_FOR_THREADS_NUM"] = "1"  # the workers are the parallelism
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # the caller closed it
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # As file names are encoded: on Windows a pipe would get the code page, which lacks most scripts.
            encoding = None if os.environ.get("PYTHONIOENCODING") else sys.getfilesystemencoding()
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


@contextmanager
def flushing_results() -> Iterator[None]:
    """Meet a full disk or a closed pipe here: at exit, Python would report it as an ignored exception."""
    try:
        yield
    finally:
        try:
            sys.stdout.flush()
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for what is still in the buffer
            if error.errno == errno.EINVAL:  # how Windows reports a closed pipe
                raise BrokenPipeError from error
            raise


def prepare_exit() -> None:
    """Spare the interpreter its last collections, which take a tenth of a query's time once numba is loaded."""
    gc.freeze()


def _postpone_collections() -> None:
    def resume(*thresholds: int) -> None:
        gc.collect()
        gc.freeze()  # later collections pass over the libraries, which took a tenth of a long ranking's time
        gc.set_threshold(*thresholds)

    timer = threading.Timer(START_SECONDS, resume, gc.get_threshold())
    timer.daemon = True
    timer.start()
    gc.set_threshold(OBJECTS_PER_COLLECTION)


def _leave_at_once(*_: object) -> None:
    """An index is sound after any exit, while unwinding would wait for whatever a worker is decoding or compiling."""
    with suppress(OSError, RuntimeError):  # the signal may have come in the middle of a write
        sys.stdout.flush()
    with suppress(OSError):
        os.write(2, f"{SHOW_CURSOR if os.isatty(2) else ''}\nInterrupted.\n".encode())
    os._exit(INTERRUPTED)
