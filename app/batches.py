"""Going through many images: in parallel, in order, in bounded memory, and past the bad ones."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice

from foveate.core import parallel
from foveate.core.errors import InvalidInput


def in_parallel[A, B](work: Callable[[list[A]], list[B]], items: Iterable[A], size: int) -> Iterator[B]:
    """Works on a batch for each core, and takes only a few more from `items`, which may be endless."""
    waiting, threads = iter(items), parallel.core_count()
    pool, running = ThreadPoolExecutor(threads), deque[Future[list[B]]]()
    try:
        with parallel.one_blas_thread:
            while batch := list(islice(waiting, size)):
                running.append(pool.submit(parallel.claimed()(work), batch))
                if len(running) > 2 * threads:
                    yield from running.popleft().result()
            while running:
                yield from running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def attempt[B, **P](work: Callable[P, B], /, *args: P.args, **kwargs: P.kwargs) -> B | InvalidInput:
    try:
        return work(*args, **kwargs)
    except InvalidInput as error:
        return type(error)(*error.args)  # without its traceback, which holds the image


def unwrap[B](outcome: B | InvalidInput) -> B:
    if isinstance(outcome, InvalidInput):
        raise outcome
    return outcome
