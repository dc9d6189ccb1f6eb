#!/bin/sh
# Breaks lint in a tiny project, and has regreen mend and prove it. Usage: examples/repair.sh REGREEN
set -eu
tools=$(cd "$(dirname "$1")" && pwd)
export PATH="$tools:$PATH"
project=$(mktemp -d)
trap 'rm -rf "$project"' EXIT
cd "$project"

printf 'lint:\n\truff check .\n\truff format --check .\n' >Makefile
cat >prices.py <<'END'
import math
import os


def with_tax( price,rate = 0.2 ):
    return math.ceil(price*(1+rate))
END

echo "\$ regreen fix --no-model --check 'make lint'"
if regreen fix --no-model --check 'make lint'; then
    exit 0
fi
# A sandbox is no requirement of the demo, and neither is ruff in a container's image.
case $(regreen fix --json --no-model --check 'ruff --version' 2>/dev/null) in
    *'"no_sandbox"'*) echo "The fix is not shown: this machine has no sandbox." ;;
    *'"missing_command"'*) echo "The fix is not shown: this machine's sandbox has no ruff." ;;
    *) exit 1 ;;
esac
