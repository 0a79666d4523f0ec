#!/usr/bin/env bash
# Holds this version to what the releases promised. Each folder here is frozen: add to it, but never change it.
# usage: release_test.sh INLAY
here=$(dirname "$(realpath "$0")")
# shellcheck source=../shell.sh
source "$here/../shell.sh"

export INLAY_TEST_CACHE=$INLAY_CACHE_DIR # the tests below share one precompiled header
for release in "$here"/*/; do
  "$root/tests/examples/examples_test.sh" "$1" "$release/examples"
  "$root/tests/docs_test.sh" "$1" "$release/programs.md"
  expect 0 'done' "$1" run "$release/own_names.cpp"
  expect 0 'done' "$1" run "$release/files.cpp" check "$release"
done
