"""`regreen serve` against its targets, on loopback, with stand-ins for GitHub and Slack.

python -m benchmarks.serve [load] [chaos]
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.serving import chaos, load

PARTS = {"load": load.measure, "chaos": chaos.measure}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - PARTS.keys():
        sys.exit(f"No part is called {unknown.pop()}. There are: {', '.join(PARTS)}.")
    met = []
    for name in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            met += PARTS[name](Path(folder))
    sys.exit(not all(met))
