// The inlay command. It does not link the library, which a script would then wait to load twice.
#include <algorithm>
#include <charconv>
#include <iostream>

#include "compile.h"

using namespace inlay::tool;

namespace {

constexpr const char* usage =
    R"(usage: inlay run [FLAGS] SCRIPT [ARGUMENTS]   compile a C++ file, unless it is cached, and run it
       inlay info                             show the version, SIMD target, threads, BLAS and GPUs

FLAGS go to the compiler: -O2, -g, -std=c++23, -I DIR, -lfmt and so on. --no-pch turns the precompiled header off.
-n RANKS starts that many processes of it on this machine, with mpirun.
CXX names the compiler, and INLAY_CACHE_DIR the cache (by default ~/.cache/inlay).
)";
constexpr int failed = 1;
constexpr int misused = 2;

int show_help() {
  std::cout << usage;
  return 0;
}

int refuse(const std::string& complaint) {
  std::cerr << "inlay: " << complaint << '\n' << usage;
  return misused;
}

bool starts_with_any(const std::string& word, std::initializer_list<const char*> starts) {
  return std::ranges::any_of(starts, [&](const char* start) { return word.starts_with(start); });
}

bool takes_value(const std::string& flag) {
  const Words flags = {"-D", "-I", "-L", "-U", "-l", "-idirafter", "-include", "-iquote", "-isystem", "-Xlinker"};
  return std::ranges::count(flags, flag) > 0;
}

// 0 if the word is not one.
int positive_number(const std::string& word) {
  int number = 0;
  const char* const end = word.data() + word.size();
  return std::from_chars(word.data(), end, number).ptr == end ? std::max(number, 0) : 0;
}

int run(const Words& words) {
  Script script;
  auto next = words.begin();
  for (; next != words.end() && next->starts_with('-'); ++next) {
    const std::string& flag = *next;
    if (flag == "--help" || flag == "-h") return show_help();
    if (flag == "--no-pch") {
      script.precompiled_header = false;
      continue;
    }
    if (flag == "-n") {
      ++next;
      script.ranks = next != words.end() ? positive_number(*next) : 0;
      if (script.ranks == 0) return refuse("-n takes a number of ranks, from 1 up");
      continue;
    }
    const bool for_linker = starts_with_any(flag, {"-l", "-L", "-Wl,", "-Xlinker", "-fuse-ld"});
    Words& flags = for_linker ? script.link_flags : script.compile_flags;
    flags.push_back(flag);
    if (!takes_value(flag) || next + 1 == words.end()) continue;
    if (flag.size() > 2) flags.emplace_back();  // "-L DIR" becomes "-LDIR", but a longer flag stays apart
    ++next;
    flags.back() += *next;
  }
  if (next == words.end()) return refuse("name a script to run");
  script.path = *next;
  run_script(script, Words(next + 1, words.end()));
  return failed;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) return refuse("name a command");
  const std::string command = argv[1];
  const Words rest(argv + 2, argv + argc);
  // "#!/usr/local/bin/inlay run -O2" arrives as one argument.
  if (const Words first = split_words(command); !first.empty() && first[0] == "run")
    return run(joined({Words(first.begin() + 1, first.end()), rest}));
  if (command == "info" || command == "--version") execute(installed(INLAY_SUPPORT_DIR) / "info", {"inlay info"});
  if (command == "help" || command == "--help" || command == "-h") return show_help();
  // "#!/usr/bin/env inlay" leaves no room for the word "run".
  std::error_code no_such_file;
  const bool is_script =
      fs::is_regular_file(command, no_such_file) && read_file(command).value_or("").starts_with("#!");
  if (is_script) return run(joined({{command}, rest}));
  return refuse("there is no command named " + command);
} catch (const std::exception& error) {
  std::cerr << "inlay: " << error.what() << '\n';
  return failed;
}
