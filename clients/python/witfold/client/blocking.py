"""Runs the asynchronous operations without an event loop, so that each is written once.

On a blocking wire nothing that they await ever suspends, so one step takes a coroutine to its end.
"""

from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, cast

Inner = TypeVar("Inner")
Params = ParamSpec("Params")
T = TypeVar("T")


class Blocking(Generic[Inner]):
    """The blocking face of an asynchronous object."""

    _inner: Inner


def finish(work: Coroutine[Any, Any, T]) -> T:
    try:
        work.send(None)
    except StopIteration as end:
        return cast(T, end.value)
    raise AssertionError("an operation on a blocking wire has suspended")


def method(
    operation: Callable[Concatenate[Inner, Params], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Blocking[Inner], Params], T]:
    def run(self: Blocking[Inner], /, *args: Params.args, **kwargs: Params.kwargs) -> T:
        return finish(operation(self._inner, *args, **kwargs))

    return wraps(operation)(run)


def generator(
    operation: Callable[Concatenate[Inner, Params], AsyncGenerator[T, None]],
) -> Callable[Concatenate[Blocking[Inner], Params], Generator[T, None, None]]:
    def run(self: Blocking[Inner], /, *args: Params.args, **kwargs: Params.kwargs) -> Generator[T, None, None]:
        items = operation(self._inner, *args, **kwargs)
        try:
            while True:
                yield finish(items.__anext__())
        except StopAsyncIteration:
            return
        finally:
            finish(items.aclose())

    return wraps(operation)(run)
