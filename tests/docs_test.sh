#!/usr/bin/env bash
# Compiles and runs every ```cpp block of the README and the docs. usage: docs_test.sh INLAY [PAGE...]
# A block without main() is the body of one, after `using namespace inlay`. Every block is named script.cpp.
# A ```text block that follows is all that it prints; if that has a line "error: ...", the block must fail.
# shellcheck source=shell.sh
source "$(dirname "$0")/shell.sh"
inlay=$1
pages=("${@:2}")
((${#pages[@]})) || pages=("$root/README.md" "$root"/docs/*.md)

# Each block becomes blocks/PAGE_LINE.cpp, and its output blocks/PAGE_LINE.txt.
mkdir blocks
awk '
  FNR == 1 { page = FILENAME; sub(/.*\//, "", page); gsub(/[^A-Za-z0-9]/, "_", page); block = "" }
  fenced && /^ *```$/ { fenced = 0; close(file); next }
  fenced { if (file) print substr($0, indent) > file; next }
  /^ *```/ {
    fenced = 1; file = ""; indent = index($0, "`")
    if (/```text$/ && block) file = block ".txt"
    block = /```cpp$/ ? sprintf("blocks/%s_%04d", page, FNR) : ""
    if (block) file = block ".cpp"
    if (file) printf "" > file
    next
  }
  NF { block = "" }
' "${pages[@]}"
blocks=(blocks/*.cpp)
[[ -e ${blocks[0]} ]] || fail "found no code in the docs"

# The blocks without main() make one program, which runs the one that its argument names.
is_program() { grep -q '^int main(' "$1"; }
for block in "${blocks[@]}"; do
  is_program "$block" && continue
  name=$(basename "$block" .cpp)
  sed -n '/^#include/p' "$block" >>includes
  printf 'void block_%s() {\n#line 1 "script.cpp"\n%s\n}\n' "$name" "$(sed 's/^#include.*//' "$block")" >>functions
  echo "if (argv[1] == std::string(\"$name\")) block_$name();" >>calls
done
touch includes functions calls
cat includes - functions <(echo 'int main(int, char** argv) {') calls <(echo '}') <<<$'#include <inlay/all.h>\nusing namespace inlay;' >all.cpp
"$inlay" run -lfmt "$scratch/all.cpp" none || fail "a block does not compile"

# The blocks run in order in one folder, so one may read what an earlier one wrote.
mkdir work && cd work && ln -s "$root/examples" "$root/tests" .
failures=0
for block in "${blocks[@]/#/../}"; do
  name=$(basename "$block" .cpp) expected=${block%.cpp}.txt status=0 wanted_status=0
  command=("$scratch/all.cpp" "$name")
  if is_program "$block"; then cp "$block" script.cpp && command=(script.cpp); fi
  "$inlay" run -lfmt "${command[@]}" >../printed 2>&1 </dev/null || status=$?
  [[ -e $expected ]] || expected=../printed
  if [[ $expected != ../printed ]] && grep -q '^error: ' "$expected"; then wanted_status=1; fi
  [[ $status == "$wanted_status" ]] && cmp -s "$expected" ../printed && continue
  echo "== $name exited with $status, and printed:" && cat ../printed
  diff "$expected" ../printed || true
  failures=$((failures + 1))
done
((failures == 0)) || fail "$failures of ${#blocks[@]} blocks"
echo "${#blocks[@]} blocks passed"
