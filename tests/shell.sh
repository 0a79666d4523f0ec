#!/usr/bin/env bash
# What the tests written in shell share. Each runs in a scratch folder, and stops at its first failure.
set -euo pipefail
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export root INLAY_CACHE_DIR=${INLAY_TEST_CACHE:-$scratch/cache}

fail() {
  echo "FAILED at ${BASH_SOURCE[-1]##*/}:${BASH_LINENO[-2]}: $*" >&2
  exit 1
}

# CTest reports this exit status as a skip.
skip_without() {
  command -v "$1" >/dev/null || { echo "skipped: no $1" && exit 77; }
}

# expect STATUS PATTERN COMMAND...: the command exits so, and all that it prints matches the glob pattern.
expect() {
  local status=0
  output=$("${@:3}" 2>&1) || status=$?
  # shellcheck disable=SC2053
  [[ $status == "$1" && $output == $2 ]] || fail "wanted status $1 and '$2', but got $status and: $output"
}

# The output of the last expect has at most this many lines.
expect_lines() {
  (($(wc -l <<<"$output") <= $1)) || fail "more than $1 lines: $output"
}
