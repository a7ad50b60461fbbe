import threading
from itertools import count

from vidgraph.io.read_ahead import read_ahead


def test_stopping_interrupts_the_read_under_way_and_starts_no_other():
    begun, interrupted, ended = threading.Event(), threading.Event(), {}

    def read(item):
        if item:
            begun.set()
            ended[item] = interrupted.wait(20)
        return item

    ahead = read_ahead(read, count(), depth=2, interrupt=interrupted.set)
    assert next(ahead) == 0 and begun.wait(20)
    ahead.close()
    assert ended == {1: True}
