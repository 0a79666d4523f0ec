#!/usr/bin/env bash
# The character model learns on two ranks as it does on one. usage: char_model_ranks_test.sh PROGRAM
# shellcheck source=../dist/mpi.sh
source "$(dirname "$0")/../dist/mpi.sh"

# 33 lines of several lengths, so that every other batch has nothing for rank 1.
for number in $(seq 33); do echo $((number * number)); done >text
losses() { grep -o 'loss [0-9]*\.[0-9][0-9]' <<<"$output" | head -n 2; }

expect 0 '33 lines*final loss*' "$1" text
alone=$(losses)
expect 0 '33 lines*final loss*' on_ranks 2 "$1" text
[[ $(losses) == "$alone" ]] || fail "one rank had $alone, but two had: $output"
(($(grep -c 'final loss' <<<"$output") == 1)) || fail "more than one rank printed: $output"

expect 1 '*cannot read absent*' on_ranks 2 "$1" absent
