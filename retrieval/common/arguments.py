"""Checks on the arguments that users pass. They stand apart from `arrays`, since they must not load numpy."""

import inspect
import math
import os
import reprlib
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import wraps
from itertools import repeat
from numbers import Integral, Real
from types import SimpleNamespace, UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from retrieval.errors import ArgumentError, RetrievalError

Public = TypeVar("Public", bound=Callable[..., Any])


def as_count(value: object, name: str, least: int = 1) -> int:
    """A whole number of Python's or NumPy's, no less than `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ArgumentError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def parse_region(text: str) -> tuple[float, float, float, float]:
    """X,Y,W,H, as it is typed on the command line and sent over HTTP."""
    with suppress(ValueError):
        x, y, width, height = map(float, text.split(","))
        if width >= 1 and height >= 1 and math.isfinite(x + y + width + height):
            return x, y, width, height
    raise ArgumentError("a region is four numbers X,Y,W,H, with W and H at least 1, as in 100,50,400,300")


def zip_pictures(pictures: Iterable[Any], *columns: Iterable[Any] | None) -> Iterator[tuple[Any, ...]]:
    """Each picture with its item of each column, or with None where a whole column is not given."""
    if any(isinstance(column, str | bytes | os.PathLike | dict) for column in (pictures, *columns)):
        raise ArgumentError("give pictures, ids and metadata as lists, with one item for each picture")
    given = [column for column in (pictures, *columns) if column is not None]
    uneven = ArgumentError("there must be as many ids and items of metadata as pictures")
    if len({len(column) for column in given if isinstance(column, Sequence)}) > 1:
        raise uneven
    iterators = [repeat(None) if column is None else iter(column) for column in columns]
    for picture in pictures:
        try:
            yield picture, *[next(iterator) for iterator in iterators]
        except StopIteration:
            raise uneven from None


def checked(public: Public) -> Public:
    """Make a function, or the public methods of a class, raise ArgumentError for an argument of a wrong type.

    Arguments are compared with the annotations only after a call has failed. So a good call pays nothing, and an
    error that no argument explains, such as a callback's own, passes as it is.
    """
    if isinstance(public, type):
        for name, member in inspect.getmembers_static(public):
            if name == "__init__" or not name.startswith("_"):
                if isinstance(member, classmethod):
                    setattr(public, name, classmethod(checked(member.__func__)))
                elif inspect.isfunction(member):
                    setattr(public, name, checked(member))
        return public

    @wraps(public)
    def call(*positional: Any, **named: Any) -> Any:
        try:
            return public(*positional, **named)
        except Exception as error:
            _blame_argument(error, public, positional, named)
            raise

    @wraps(public)
    def generate(*positional: Any, **named: Any) -> Iterator[Any]:
        try:
            yield from public(*positional, **named)
        except Exception as error:
            _blame_argument(error, public, positional, named)
            raise

    return cast(Public, generate if inspect.isgeneratorfunction(public) else call)


def _blame_argument(error: Exception, function: Callable[..., Any], positional: tuple, named: dict[str, Any]) -> None:
    if isinstance(error, RetrievalError):
        return
    signature = inspect.signature(function)
    try:
        given = signature.bind(*positional, **named).arguments
    except TypeError:  # a missing or unknown argument, for which Python's own error is the usual one
        return
    for name, value in given.items():
        parameter = signature.parameters[name]
        for each in value if parameter.kind == parameter.VAR_POSITIONAL else [value]:
            if parameter.kind != parameter.VAR_KEYWORD and not _conforms(each, _hint(function, parameter.annotation)):
                raise ArgumentError(
                    f"{function.__qualname__} cannot take the {type(each).__name__} {reprlib.repr(each)} as `{name}`"
                ) from error


def _hint(function: Callable[..., Any], annotation: Any) -> Any:
    """An annotation as a type. One that names what only type checkers import allows anything."""
    holder = SimpleNamespace(__annotations__={"hint": annotation})
    with suppress(NameError, AttributeError):
        if annotation is not inspect.Parameter.empty:
            return get_type_hints(holder, inspect.unwrap(function).__globals__, {"np": sys.modules.get("numpy")})[
                "hint"
            ]
    return Any


def _conforms(value: Any, hint: Any) -> bool:
    origin, parameters = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        return any(_conforms(value, parameter) for parameter in parameters)
    if origin is Literal:
        return isinstance(value, type(parameters[0])) and value in parameters
    try:
        if not isinstance(value, {int: Integral, float: Real}.get(origin, origin)):
            return False
    except TypeError:  # `Any`, and protocols that cannot be checked
        return True
    has_items = isinstance(value, list | tuple | str) and len(parameters) == 1
    return not has_items or all(_conforms(item, parameters[0]) for item in value)
