#!/usr/bin/env bash
# The character model learns on two ranks as it does on one. usage: char_model_ranks_test.sh PROGRAM
# shellcheck source=../dist/mpi.sh
source "$(dirname "$0")/../dist/mpi.sh"

# 33 lines of several lengths, so that every other batch has nothing for rank 1.
for number in $(seq 33); do echo $((number * number)); done >text
final_loss() { sed -n 's/^final loss \([0-9.]*\).*/\1/p' <<<"$output"; }

expect 0 '33 lines*final loss*' "$1" text
alone=$(final_loss)
expect 0 '33 lines*final loss*' on_ranks 2 "$1" text
# A thousand steps magnify float32's rounding. tests/dist/data_parallel_test.cpp holds each step, in float64.
awk "BEGIN { exit ($alone - $(final_loss)) ^ 2 > 0.02 ^ 2 }" || fail "one rank ended at $alone, and two at $(final_loss)"
(($(grep -c 'final loss' <<<"$output") == 1)) || fail "more than one rank printed: $output"

expect 1 '*cannot read absent*' on_ranks 2 "$1" absent
