#!/usr/bin/env bash
# Every example compiles under `inlay run`, and does its job. usage: examples_test.sh INLAY [FOLDER]
# shellcheck source=../shell.sh
source "$(dirname "$0")/../shell.sh"
inlay=$1 folder=${2:-$root/examples}
unchecked=$(cd "$folder" && echo *.cpp)

# expect_example NAME PATTERN ARGUMENTS...
expect_example() {
  expect 0 "$2" "$inlay" run "$folder/$1.cpp" "${@:3}"
  unchecked=${unchecked/$1.cpp/}
}

expect_example fill_gaps '*984.19*' "$root/examples/data/co2_weekly.npy" filled.npy

# All that is left to guess is which of two lines comes next.
printf 'ab\ncba\n' >text
expect_example char_model '2 lines, 4 different*final loss 0.[12]*' text

expect_example gpt2 '*' "$root/tests/data/gpt2" "$root/tests/data/gpt2/ids.npy" outputs.safetensors
cat >compare.cpp <<'END'
int main(int, char** argv) {
  const auto found = inlay::load_safetensors(argv[1]);
  for (const auto& [name, expected] : inlay::load_safetensors(argv[2]))
    inlay::print(inlay::allclose(found.at(name), expected, {.rtol = 1e-5, .atol = 1e-6}));
}
END
expect 0 'True*' "$inlay" run compare.cpp outputs.safetensors "$root/tests/data/gpt2/expected.safetensors"
[[ $output != *False* ]] || fail "GPT-2's outputs differ from those of transformers"

[[ ! ${unchecked// /} ]] || fail "nothing checks $unchecked"
