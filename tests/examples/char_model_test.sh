#!/usr/bin/env bash
# The character model learns a small text, and refuses what is not one. usage: char_model_test.sh PROGRAM
# shellcheck source=../shell.sh
source "$(dirname "$0")/../shell.sh"

# A byte order mark, CRLF, a blank line, characters of two and three bytes, and no last line break. All that is left to
# guess is which of two lines comes next: log(2) in 3.5 characters, or 0.2.
printf '\xef\xbb\xbfa\xc3\xa9\r\n\r\n\xe2\x82\xacba' >text
expect 0 '2 lines, 5 different characters, unigram entropy 1.550*100%*final loss 0.[12]*' "$1" text
[[ $output == *$'\na\xc3\xa9'* && $output == *$'\n\xe2\x82\xacba'* ]] || fail "the sample lacks a line: $output"

printf '\r\n\n' >blank
expect 1 '*blank has no text*' "$1" blank
printf '\xff\xfea\0' >wide
expect 1 '*UTF-16*' "$1" wide
expect 1 '*cannot read absent*' "$1" absent
expect 1 '*cannot read .*' "$1" .
