#!/usr/bin/env bash
# Lints action.yml and the workflow beside this file. Needs actionlint and zizmor.
set -euo pipefail
cd "$(dirname "$0")"
zizmor --offline --quiet --persona pedantic --config zizmor.yml ../../action.yml regreen.yml

# actionlint reads an action only through a workflow of the same repository that uses it.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$scratch/.git" "$scratch/.github/workflows"
cp ../../action.yml "$scratch"
sed 's|OWNER/regreen@main|./|' regreen.yml >"$scratch/.github/workflows/regreen.yml"
cd "$scratch"
actionlint
