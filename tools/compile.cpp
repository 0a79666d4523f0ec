#include "compile.h"

#include <iomanip>
#include <iostream>
#include <sstream>

#include "cache.h"
#include "dependencies.h"
#include "diagnostics.h"
#include "launch.h"
#include "searches.h"

namespace inlay::tool {
namespace {

struct Compiler {
  Words command;   // up to the name of the source file
  Words identity;  // what else decides its output
};

Compiler find_compiler(const Words& flags) {
  const std::string cxx = environment("CXX");
  // "ccache g++" is two words, but the path of one program may hold a space.
  const bool is_one_program = !cxx.empty() && !find_program(cxx).empty();
  Words program = is_one_program ? Words{cxx} : split_words(cxx);
  if (program.empty()) program = {"c++"};
  if (find_program(program[0]).empty())
    throw std::runtime_error("there is no compiler named " + program[0] + ": install g++, or set CXX");
  Compiler compiler{joined({program, {"-std=c++20", "-pthread", "-I", installed(INLAY_INCLUDE_DIR)}, flags}),
                    {INLAY_VERSION, environment("CPATH"), environment("CPLUS_INCLUDE_PATH")}};
  for (const std::string& word : program) compiler.identity.push_back(stamp(find_program(word)));
  return compiler;
}

void add(Inputs& inputs, const Words& paths, Input::By by) {
  for (const std::string& path : paths) inputs.insert({path, by});
}

// Runs the compiler with its messages in the entry's log, and gives the paths outside the cache that it depended on.
std::optional<Inputs> compile(const Words& command, const CacheEntry& entry, const char* source, const char* output,
                              Input::By by) {
  fs::remove(entry / output);  // an earlier run may still be using it
  const Words reports = {"-Wp,-v", "-MD", "-MT", "x", "-MF", entry / "rule"};
  const bool has_compiled = run_logged(joined({command, {"-o", entry / output}, reports}), entry / "log");
  std::string messages = read_file(entry / "log").value_or("");
  const SearchPath search = take_search_path(messages);
  write_file(entry / "log", messages);
  if (!has_compiled || passes_a_tensor_to_printf(messages)) return {};

  Words headers = included_files(entry / "rule");
  std::erase_if(headers, [&](const std::string& file) { return entry.is_generated(file); });
  Inputs inputs;
  add(inputs, headers, by);
  add(inputs, places_for_headers(search, entry / source, headers), Input::By::location);
  return inputs;
}

// What the compiler reads in place of the script: the same lines under the same name, less any #! line.
std::string source_for(const std::string& path, std::string text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);  // a byte order mark is legal only at the very start
  if (text.starts_with("#!")) text.replace(0, 2, "//");
  std::ostringstream source;
  // g++ forgets this pragma of inlay/index.h when the header is precompiled.
  source << "#if !defined(__clang__) && !defined(__cpp_multidimensional_subscript)\n"
            "#pragma GCC diagnostic error \"-Wcomma-subscript\"\n"
            "#endif\n"
            "#ifndef __clang__\n"
            "#pragma GCC diagnostic warning \"-Wconditionally-supported\"\n"
            "#endif\n"
         << "#line 1 " << std::quoted(path) << '\n'
         << text << '\n';
  return source.str();
}

// With libraries of the user's, the linker lists what it read in `rules`, since their code may end up in the program.
Words link_flags(const Words& extra, const fs::path& rules) {
  const fs::path library = installed(INLAY_LIB_DIR);
  Words flags = {library / "libinlay.so", "-Xlinker", "-rpath", "-Xlinker", library};
  // The default linker also reads every library that inlay needs, which takes as long as compiling does.
  if (!find_program("ld.gold").empty()) flags.emplace_back("-fuse-ld=gold");
  if (extra.empty()) return flags;
  return joined({flags, extra, {"-Xlinker", "--dependency-file=" + rules.string()}});
}

// Where #include "name" looks first. A script that arrives through a pipe has no folder of its own.
fs::path folder_of(const Script& script) {
  if (!fs::is_regular_file(script.path)) return fs::current_path();
  return fs::weakly_canonical(fs::absolute(script.path)).parent_path();
}

std::optional<Inputs> build(const Script& script, const Compiler& compiler, const CacheEntry& entry,
                            const Words& rest) {
  const fs::path prelude = installed(INLAY_SUPPORT_DIR) / "prelude.h";
  const auto compile_with = [&](const fs::path& first_header) {
    const Words command = joined({compiler.command, {"-include", first_header}, rest});
    return compile(command, entry, "inlay-script.cpp", "program", Input::By::content);
  };
  if (!script.precompiled_header) return compile_with(prelude);

  CacheEntry header(joined({compiler.command, compiler.identity}), {"prelude.h", "prelude.h.gch"});
  const bool precompiled = header.update([&] {
    write_file(header / "prelude.h", "#include \"" + prelude.string() + "\"\n");
    // By stamp, since clang refuses a precompiled header once one of its files has been touched.
    return compile(joined({compiler.command, {"-x", "c++-header", header / "prelude.h"}}), header, "prelude.h",
                   "prelude.h.gch", Input::By::stamp);
  });
  // If the header did not compile, the script will not either, and its messages will say why.
  std::optional<Inputs> inputs = compile_with(header / "prelude.h");
  if (inputs && precompiled) inputs->insert(header.inputs().begin(), header.inputs().end());
  return inputs;
}

}  // namespace

void run_script(const Script& script, const Words& arguments) {
  const std::optional<std::string> text = read_file(script.path);
  if (!text) throw std::system_error(errno, std::generic_category(), "cannot read " + script.path);
  const std::string source = source_for(script.path, *text);
  const std::string folder = folder_of(script);
  const Compiler compiler = find_compiler(script.compile_flags);

  CacheEntry entry(joined({{source, folder, script.precompiled_header ? "pch" : ""},
                           compiler.command,
                           compiler.identity,
                           script.link_flags,
                           {environment("LIBRARY_PATH")}}),
                   {"program"});
  const bool usable = entry.update([&] {
    write_file(entry / "inlay-script.cpp", source);
    const Words rest =
        joined({{"-iquote", folder, entry / "inlay-script.cpp"}, link_flags(script.link_flags, entry / "linked")});
    std::optional<Inputs> inputs = build(script, compiler, entry, rest);
    if (inputs) {
      const Words linked = linked_files(entry / "linked");
      add(*inputs, linked, Input::By::stamp);
      add(*inputs, places_for_libraries(script.link_flags, linked), Input::By::location);
    }
    std::cerr << shortened(read_file(entry / "log").value_or(""), entry / "log");
    return inputs;
  });
  if (!usable) return;
  if (script.ranks > 0) launch(script.ranks, entry / "program", arguments);
  execute(entry / "program", joined({{script.path}, arguments}));
}

}  // namespace inlay::tool
