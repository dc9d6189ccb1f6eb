#!/usr/bin/env bash
# Record the example logs: run real tools on a copy of shop/ and frame their output as GitHub Actions does.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
scratch=$(cd "$(mktemp -d)" && pwd -P)
trap 'rm -rf "$scratch"' EXIT

cp -R "$here/shop" "$scratch/shop"
python3 -m venv "$scratch/venv"
export PATH="$scratch/venv/bin:$PATH" CI=true COLUMNS=100 PYTHONUNBUFFERED=1
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_CACHE_DIR=1 PIP_PROGRESS_BAR=off
export npm_config_cache="$scratch/.npm" npm_config_update_notifier=false
python_home=$(python -c 'import sys; print(sys.base_prefix)')
toolcache=/opt/hostedtoolcache/Python/$(python -c 'import platform; print(platform.python_version())')/x64

# A path as a sed pattern.
literal() { sed 's/[][\\.*^$+?(){}|#]/\\&/g' <<<"$1"; }

# Replace what belongs to this machine: its paths, and where it gets its packages.
neutral() {
    sed -uE \
        -e "/^(Looking in (indexes|links):|WARNING: Location 'file:)/d" \
        -e 's#^( *(Downloading|Using cached) )https?://[^/]+#\1https://registry.example#' \
        -e 's#^(Processing )/[^ ]*/#\1#' \
        -e "s#$(literal "$scratch/shop")#/home/runner/work/shop/shop#g" \
        -e "s#$(literal "$scratch/venv")#$toolcache#g" \
        -e "s#$(literal "$scratch")#/home/runner#g" \
        -e "s#$(literal "$python_home")/lib/python#$toolcache/lib/python#g"
}

stamp() {
    local line
    while IFS= read -r line || [[ -n $line ]]; do
        printf '%s %s\n' "$(date -u +%Y-%m-%dT%H:%M:%S.%7NZ)" "$line"
    done
}

step() {
    local status=0
    printf '##[group]Run %s\n\033[36;1m%s\033[0m\nshell: /usr/bin/bash -e {0}\n##[endgroup]\n' "$1" "$1"
    (cd "$scratch/shop" && bash -ec "$1") 2>&1 </dev/null || status=$?
    ((status == 0)) || echo "##[error]Process completed with exit code $status."
    return "$status"
}

# Succeeds when the last step fails and no other does.
steps() {
    while (($# > 1)); do
        step "$1" || return 1
        shift
    done
    ! step "$1"
}

# job NAME STEP...: write NAME.log, unless the job went wrong in some other way than it should.
job() {
    local log=$1.log
    shift
    if ! steps "$@" | neutral | stamp >"$scratch/$log"; then
        cat "$scratch/$log" >&2
        echo "$log not written: the last step, and only that one, should fail" >&2
        exit 1
    fi
    mv "$scratch/$log" "$here/$log"
    echo "Recorded $log"
}

job pytest 'pip install -r requirements-dev.txt' 'mypy shop || true' 'pytest -v'
job tsc 'node --version' 'cd web && npm install --no-audit --no-fund' 'cd web && npm run typecheck'
job pip 'python --version' 'pip install -r requirements.txt'

# Every write to /dev/full fails with ENOSPC.
mkdir "$scratch/shop/exports"
ln -s /dev/full "$scratch/shop/exports/orders.csv"
job disk-full 'python --version' 'pytest -q -k subtotal' 'python -m shop.orders exports/orders.csv'
