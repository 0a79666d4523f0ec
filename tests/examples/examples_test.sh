#!/usr/bin/env bash
# Every example compiles and starts under `inlay run`. usage: examples_test.sh INLAY
# shellcheck source=shell.sh
source "$(dirname "$0")/shell.sh"

expect 0 '*984.19*' "$1" run "$root/examples/fill_gaps.cpp"
# The others need a model or time, so they get a file that is not there, and must say so or show their usage.
for example in "$root"/examples/*.cpp; do
  status=0
  output=$("$1" run "$example" absent-file 2>&1) || status=$?
  [[ $status == 0 || $output == *absent-file* || ${output,,} == *usage* ]] || fail "$example gave $status: $output"
done
