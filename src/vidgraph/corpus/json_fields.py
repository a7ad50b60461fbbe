"""Turns a surprise in the layout of a data set's JSON file into a message."""

from collections.abc import Iterator
from contextlib import contextmanager

from vidgraph.errors import VidgraphError


@contextmanager
def expecting_layout(place: object, data_set: str) -> Iterator[None]:
    try:
        yield
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        fault = f"the key {error} is missing" if isinstance(error, KeyError) else error
        raise VidgraphError(
            f"{place} is not laid out as in {data_set} ({fault}). "
            "Use the data set's own file, or a table with `video` and `caption`."
        ) from error
