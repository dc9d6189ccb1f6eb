"""`regreen ingest` that gets SIGKILL at a chosen point: `killed_ingest.py FILE STATEMENT DELAY`.

Batches are small, so that the run has many statements and the next one batches differently.
"""

import itertools
import os
import signal
import sys
import threading

from regreen.cli.ingest import ingest
from regreen.history import embedded, upkeep, writing


def arm(method, statements):
    def armed(*arguments):
        if next(statements) == int(sys.argv[2]):
            threading.Timer(float(sys.argv[3]), os.kill, (os.getpid(), signal.SIGKILL)).start()
        return method(*arguments)

    return armed


if __name__ == "__main__":
    from pathlib import Path

    writing.BATCH_JOBS, upkeep._MOST_PARTS = 2, 1
    count = itertools.count()
    embedded.Embedded.query = arm(embedded.Embedded.query, count)
    embedded.Embedded.insert = arm(embedded.Embedded.insert, count)
    ingest(Path(sys.argv[1]))
    print(next(count))
