#!/usr/bin/env bash
# Every example compiles under `inlay run`, and does its job. usage: examples_test.sh INLAY
# shellcheck source=../shell.sh
source "$(dirname "$0")/../shell.sh"
inlay=$1 folder=$root/examples
unchecked=$(cd "$folder" && echo *.cpp)

# expect_example NAME PATTERN ARGUMENTS...
expect_example() {
  expect 0 "$2" "$inlay" run "$folder/$1.cpp" "${@:3}"
  unchecked=${unchecked/$1.cpp/}
}

expect_example fill_gaps '*984.19*' "$root/examples/data/co2_weekly.npy" filled.npy

if [[ -e $folder/private_descent.cpp ]]; then expect_example private_descent '*right: 9[0-9] percent'; fi
if [[ -e $folder/hidden_obstacle.cpp ]]; then # the examples of an older release draw nothing
  expect_example fill_gaps '*saved*filled.svg*' "$root/examples/data/co2_weekly.npy" filled.npy filled.svg
  grep -q '>filled in</text>' filled.svg || fail "the plot of fill_gaps has no legend"
  expect_example hidden_obstacle '*wrongly judged: [0-9]'$'\n''saved waves.png*' waves.png
fi

# All that is left to guess is which of two lines comes next.
printf 'ab\ncba\n' >text
expect_example char_model '2 lines, 4 different*final loss 0.[12]*' text

cat >compare.cpp <<'END'
int main(int, char** argv) {
  const auto found = inlay::load_safetensors(argv[1]);
  for (const auto& [name, expected] : inlay::load_safetensors(argv[2])) {
    const inlay::Tensor& got = found.at(name);
    inlay::print(got.shape() == expected.shape() && allclose(got, expected, {.rtol = 1e-5, .atol = 1e-6}));
  }
}
END

# expect_as_transformers NAME CHECKPOINT INPUT ARGUMENTS...
expect_as_transformers() {
  expect_example "$1" '*' "$2" "$2/$3" outputs.safetensors "${@:4}"
  expect 0 'True*' "$inlay" run compare.cpp outputs.safetensors "$2/expected.safetensors"
  [[ $output != *False* ]] || fail "the outputs for $2 differ from those of transformers"
}

# expect_refusal NAME CHECKPOINT SED_SCRIPT PATTERN
expect_refusal() {
  rm -rf changed && cp -r "$2" changed && sed -i "$3" changed/config.json
  expect 1 "$4" "$inlay" run "$folder/$1.cpp" changed changed/input.npy refused.safetensors
  [[ ! -e refused.safetensors ]] || fail "$1 saved what it refused"
}

expect_as_transformers gpt2 "$root/tests/data/gpt2" ids.npy

if [[ -e $folder/llama.cpp ]]; then # the examples of an older release lack these
  checkpoints=$root/tests/data/checkpoints
  for name in tied sharded; do expect_as_transformers llama "$checkpoints/llama_$name" input.npy --generate 5; done
  expect_example llama '*5 more*' "$checkpoints/llama_tied"{,/input.npy} half.safetensors --generate 5 --dtype bfloat16
  expect_refusal llama "$checkpoints/llama_sharded" 's/"llama3"/"yarn"/' '*rope_type is "yarn"*'
  expect_refusal llama "$checkpoints/llama_tied" 's/"silu"/"mish"/' '*hidden_act is "mish"*'
  expect_refusal llama "$checkpoints/llama_tied" 's/embeddings": true/embeddings": false/' '*lacks "lm_head.weight"*'
  expect_refusal llama "$checkpoints/llama_tied" '1s/{/{"layer_types": ["sliding_attention"],/' '*layer_types is*'
  # The same settings, in other places.
  length='"original_max_position_embeddings"'
  first_length=$(grep -o "$length: [0-9]*" "$checkpoints/llama_sharded/config.json")
  for script in '1s/{/{"rope_scaling": {},/' "s/$first_length/$length: 999/; 1s/{/{$first_length,/"; do
    rm -rf changed && cp -r "$checkpoints/llama_sharded" changed && sed -i "$script" changed/config.json
    expect_as_transformers llama changed input.npy --generate 5
  done
  for name in basic bottleneck; do expect_as_transformers resnet "$checkpoints/resnet_$name" input.npy; done
  expect_refusal resnet "$checkpoints/resnet_basic" 's/"basic"/"preactivation"/' '*layer_type is "preactivation"*'
fi

[[ ! ${unchecked// /} ]] || fail "nothing checks $unchecked"
