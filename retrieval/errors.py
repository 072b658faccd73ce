"""Everything that the library raises on purpose."""


class RetrievalError(Exception):
    """The base of this library's errors. The message is one line that says what to do."""


class ArgumentError(RetrievalError, ValueError):
    """An option or an array is not of the kind or in the range that the call takes."""


class ImageError(RetrievalError):
    """A picture cannot be read."""
