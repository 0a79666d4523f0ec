#!/usr/bin/env bash
# The inlay command. usage: command_test.sh INLAY COMPILER
# shellcheck source=shell.sh
source "$(dirname "$0")/shell.sh"
inlay=$1
skip_without "$2"

# A compiler that counts its runs, behind a path with a space.
export CXX="$scratch/counting cxx"
printf '#!/bin/sh\necho >>"%s/runs"\nexec "%s" "$@"\n' "$scratch" "$2" >"$CXX"
chmod +x "$CXX"
expect_compiles() {
  touch runs
  [[ $(wc -l <runs) == "$1" ]] || fail "the compiler ran $(wc -l <runs) times, not $1"
  rm runs
}
# Writes a script whose main() has these lines, from its line 4.
script() {
  printf '%s\n' '#include <inlay/inlay.h>' 'using namespace inlay;' 'int main(int argc, char** argv) {' "${@:2}" '}' >"$1"
}

expect 0 'version:*SIMD:*threads:*BLAS:*' "$inlay" info
mkdir other_module
echo 'extern "C" const char* inlay_cuda_version() { return "9.9"; }' | "$2" -x c++ -shared -fPIC - -o other_module/libinlay_cuda.so
LD_LIBRARY_PATH=other_module expect 0 '*GPUs:*none:*version 9.9*one build*' "$inlay" info
expect 0 'usage:*' "$inlay" --help
expect 2 '*no command named frob*' "$inlay" frob
expect 2 '*name a script*' "$inlay" run -O2
expect 1 'inlay: cannot read absent.cpp: No such file*' "$inlay" run absent.cpp
expect 1 'inlay: cannot read .: Is a directory' "$inlay" run .

# Arguments, input and status pass through. Runs at once compile the header and the script once between them.
folder="my scripts #1 \$"
mkdir "$folder"
echo 'inline int answer = 1;' >"$folder/my header.h"
script "$folder/a b.cpp" 'print(tensor({answer}).item<int>(), argv[1], char(getchar()));' 'return argc;'
sed -i '1i #include "my header.h"' "$folder/a b.cpp"
runs=()
for _ in 1 2 3; do
  expect 3 '1 x y z' "$inlay" run "$folder/a b.cpp" 'x y' -O2 <<<z &
  runs+=($!)
done
for run in "${runs[@]}"; do wait "$run"; done
expect_compiles 2

expect 0 '' find cache -name '*.inlay' -perm /077 # a script may be private

# The cache goes by content, whatever the times say.
touch "$folder"/*
expect 2 '1 x z' "$inlay" run "$folder/a b.cpp" x <<<z
expect_compiles 0
echo 'inline int answer = 2;' >"$folder/my header.h"
touch --date=2001-01-01 "$folder/my header.h"
expect 2 '2 x z' "$inlay" run "$folder/a b.cpp" x <<<z
expect_compiles 1

# Flags, static libraries, and the three forms of a #! line.
echo 'int from_archive() { return 5; }' >archived.cpp
"$2" -c archived.cpp && ar rcs libarchived.a archived.o
echo 'int from_archive(); int main() { inlay::print(SEVEN + from_archive()); }' >flags.cpp
expect 0 12 "$inlay" run --no-pch -O2 -D SEVEN=7 -L . -larchived flags.cpp
sed -i 's/5/6/' archived.cpp
"$2" -c archived.cpp && ar rcs libarchived.a archived.o
expect 0 13 "$inlay" run --no-pch -O2 -D SEVEN=7 -L . -larchived flags.cpp
expect_compiles 2
# However the library is named, and wherever the linker finds it.
mkdir "my libs"
for answer in 1 2; do
  echo "int from_archive() { return $answer; }" >archived.cpp
  "$2" -c archived.cpp && ar rcs "my libs/libf.a" archived.o
  expect 0 "$answer" "$inlay" run -D SEVEN=0 -L "my libs" -l:libf.a --no-pch flags.cpp
  LIBRARY_PATH="$scratch/my libs" expect 0 "$answer" "$inlay" run -D SEVEN=0 -lf --no-pch flags.cpp
done
expect 0 2 "$inlay" run -D SEVEN=0 -L "my libs" -l:libf.a --no-pch flags.cpp
expect_compiles 4
mkdir bin && ln -s "$inlay" bin/inlay
for line in '/usr/bin/env -S inlay run' '/usr/bin/env inlay' 'bin/inlay run -lm'; do
  printf '#!%s\nint main(int, char** argv) { inlay::print(__LINE__, argv[1]); }\n' "$line" >tool
  chmod +x tool
  PATH=$scratch/bin:$PATH expect 0 '2 hello' ./tool hello
done

# A search that would now end elsewhere: a link has moved, or a new file hides another.
mkdir -p one/parts two/parts early project
for version in one two; do echo "#define VALUE \"$version\"" >$version/parts/value.h; done
ln -s one current
printf '%s\n' '#include "parts/value.h"' '#if __has_include(<extra.h>)' '#define EXTRA 1' '#else' '#define EXTRA 0' '#endif' \
  'int from_archive(); int main() { inlay::print(VALUE, EXTRA, from_archive()); }' >project/search.cpp
search=("$inlay" run -I early -I later -isystem "$scratch/current" -L early -L "my libs" -lf project/search.cpp)
expect 0 'one 0 2' "${search[@]}"
rm runs && touch project/output.npy early/unrelated.h
expect 0 'one 0 2' "${search[@]}"
expect_compiles 0
ln -sfn two current
expect 0 'two 0 2' "${search[@]}"
for folder_name in later early project; do
  mkdir -p $folder_name/parts && echo "#define VALUE \"$folder_name\"" >$folder_name/parts/value.h
  expect 0 "$folder_name 0 2" "${search[@]}"
done
touch early/extra.h
expect 0 'project 1 2' "${search[@]}"
cp libarchived.a early/libf.a
expect 0 'project 1 6' "${search[@]}"

# What a cleaner has taken from the cache is made again.
rm cache/*.inlay/{program,prelude.h}
expect 0 'project 1 6' "${search[@]}"

# A project may lie inside the cache folder.
mkdir cache/project
printf '#include "answer.h"\nint main() { inlay::print(answer); }\n' >cache/project/main.cpp
for answer in 1 2; do
  echo "int answer = $answer;" >cache/project/answer.h
  expect 0 "$answer" "$inlay" run cache/project/main.cpp
done

# A script may come through a pipe, and SIGCHLD may be ignored.
echo 'int answer = 3;' >answer.h
expect 0 3 "$inlay" run <(cat cache/project/main.cpp)
expect 0 4 "$inlay" run /dev/stdin < <(echo 'int main() { inlay::print(4); }')
script ignored.cpp 'print(5);'
expect 0 5 env --ignore-signal=CHLD "$inlay" run ignored.cpp

# A save to standard output goes after what has been printed.
script saves.cpp 'printf("before\n");' 'save_dot("/dev/stdout", ones({1}).requires_grad_() * 2);' 'print("after");'
echo earlier >log
"$inlay" run saves.cpp >>log
expect 0 $'earlier\nbefore\ndigraph*}\nafter' cat log

# A script for the CPU never loads CUDA, nor BLAS if it has no product.
LD_DEBUG=libs "$inlay" run "$folder/a b.cpp" x <<<z >/dev/null 2>loaded || true
grep -q 'init:.*libinlay\.so' loaded || fail "the loader's log does not name libinlay"
expect 1 '' grep -E 'libcuda|libcublas|libinlay_cuda|libopenblas' loaded

# Errors are short, and name the user's line.
script throws.cpp 'print("before");' 'zeros({2, 3})[5] = 1;'
expect 1 $'before\nerror: *5*throws.cpp:5*' "$inlay" run throws.cpp
expect_lines 3
slip() {
  script slip.cpp 'auto t = zeros({2, 2}); int i = argc, j = argc;' "$1"
  expect 1 "*slip.cpp:5:*$2*" "$inlay" run slip.cpp
  expect_lines 8
}
slip 't[1.5] = 0;' 'an index is an integer'
slip 't[i, j] = 0;' 'write t\[{i, j}\]'
slip 'if (t) return 1;' 't.item<bool>()'
slip 'double v = t.sum();' 'not a number: write t.item()'
slip 'std::printf("%g", t);' 'printf takes no tensor'
slip 't + std::string();' 'whole output is in'
expect 1 '*no compiler named absent++*' env CXX=absent++ "$inlay" run throws.cpp
expect 1 '*INLAY_CACHE_DIR*' env INLAY_CACHE_DIR=throws.cpp "$inlay" run throws.cpp

# The cache is bounded, in entries and in bytes, and removes nothing but its own.
mkdir cache/{1..300}.inlay cache/other
touch --date=2001-01-01 cache/{1..300}.inlay cache/other
script trims.cpp 'print(1);'
expect 0 1 "$inlay" run trims.cpp
entries=(cache/*.inlay)
[[ ${#entries[@]} == 256 && -d cache/other ]] || fail "the cache has ${#entries[@]} entries"
mkdir cache/large.inlay && truncate --size=2G cache/large.inlay/program
touch --date=2002-01-01 cache/large.inlay
script trims.cpp 'print(2);'
expect 0 2 "$inlay" run trims.cpp
[[ ! -e cache/large.inlay ]] || fail "the cache kept 2 GiB"
