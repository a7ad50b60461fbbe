"""How torch gets its memory on a CPU, and what to do when memory runs out."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from vidgraph.errors import is_out_of_memory

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass
class HalvingBatches:
    """Works through items in batches, whose size is halved for good when memory runs out."""

    size: int

    def map(
        self, work: Callable[[list[Item]], Sequence[Result]], items: list[Item]
    ) -> list[Result]:
        """Return a result for each item."""
        results: list[Result] = []
        while batch := items[len(results) : len(results) + self.size]:
            try:
                done = work(batch)
            except Exception as error:
                if len(batch) == 1 or not is_out_of_memory(error):
                    raise
                self.size = len(batch) // 2
            else:
                results += [one for _, one in zip(batch, done, strict=True)]
        return results


def use_huge_pages() -> None:
    """Each step's large tensors are new memory, whose first touch costs far less in huge pages.

    torch reads the setting once, so this comes before its import.
    """
    if Path("/sys/kernel/mm/transparent_hugepage").exists():
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
