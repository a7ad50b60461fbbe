"""Prepares the next items in threads while the caller works on this one."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def read_ahead(
    read: Callable[[Item], Result],
    items: Iterable[Item],
    depth: int,
    threads: int = 1,
    interrupt: Callable[[], None] = lambda: None,
) -> Generator[Result, None, None]:
    """`map(read, items)`, at most `depth` results early, so that memory stays flat.

    `interrupt` ends a `read` that is under way, or Ctrl-C would wait for it.
    """
    with ThreadPoolExecutor(threads) as pool:
        coming: deque[Future[Result]] = deque()
        try:
            for item in items:
                coming.append(pool.submit(read, item))
                if len(coming) > depth:
                    yield coming.popleft().result()
            while coming:
                yield coming.popleft().result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            interrupt()
