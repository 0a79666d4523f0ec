#include "searches.h"

#include <algorithm>
#include <set>
#include <sstream>
#include <string_view>

namespace inlay::tool {
namespace {

// A header's name, in an #include or a __has_include.
struct Mention {
  std::string name;
  bool is_quoted = false;
  bool goes_on = false;  // the search may pass a header of that name, as for #include_next
};

// It finds those in comments and in branches that are not compiled too, which does no harm.
std::vector<Mention> mentions_in(const std::string& text) {
  constexpr std::string_view keyword = "include";
  constexpr std::string_view next = "_next";
  std::vector<Mention> mentions;
  for (size_t at = text.find(keyword); at != std::string::npos; at = text.find(keyword, at)) {
    at += keyword.size();
    const bool goes_on = text.compare(at, next.size(), next) == 0;
    const size_t open = text.find_first_not_of(" \t(", goes_on ? at + next.size() : at);
    if (open == std::string::npos || (text[open] != '"' && text[open] != '<')) continue;
    const bool is_quoted = text[open] == '"';
    const size_t close = text.find_first_of(is_quoted ? "\"\n" : ">\n", open + 1);
    if (close == std::string::npos || text[close] == '\n') continue;
    mentions.push_back({text.substr(open + 1, close - open - 1), is_quoted, goes_on});
  }
  return mentions;
}

class Places {
 public:
  void look_for(const Mention& header, const Words& folders) {
    for (const std::string& folder : folders) {
      if (try_in(folder, header.name) && !header.goes_on) return;
    }
  }

  // Whether the file is there. One missing subfolder stands for all the names in it, which keeps the list short.
  bool try_in(fs::path path, const fs::path& name) {
    fs::file_status found;
    for (const fs::path& part : name) {
      path /= part;
      std::error_code absent;
      found = fs::status(path, absent);
      if (!fs::exists(found)) break;
    }
    tried_.insert(path);
    return fs::is_regular_file(found);
  }

  Words without(const Words& known) {
    for (const std::string& path : known) tried_.erase(path);
    return {tried_.begin(), tried_.end()};
  }

 private:
  std::set<std::string> tried_;
};

// How a header's path starts if it is in one of these folders. g++ gives a system header's with its links resolved.
std::set<std::string> starts_in(const Words& folders) {
  std::set<std::string> starts;
  for (const std::string& folder : folders) {
    std::error_code absent;
    starts.insert(
        {fs::path(folder) / "", fs::path(folder).lexically_normal() / "", fs::canonical(folder, absent) / ""});
  }
  return starts;
}

}  // namespace

SearchPath take_search_path(std::string& messages) {
  constexpr std::string_view last_line = "End of search list.\n";
  const size_t end = messages.find(last_line);
  if (end == std::string::npos) return {};
  SearchPath search;
  Words* list = nullptr;
  std::string others;
  std::istringstream lines(messages.substr(0, end));
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("#include ")) {
      list = line.starts_with("#include <") ? &search.for_all : &search.for_quotes;
    } else if (list != nullptr) {
      list->push_back(line.substr(std::min<size_t>(1, line.size())));
    } else if (line.starts_with("ignoring ") && line.ends_with('"')) {
      line.pop_back();
      search.ignored.push_back(line.substr(line.find('"') + 1));
    } else if (!line.starts_with("  as it is ") && line.find(" -cc1 version ") == std::string::npos) {
      others.append(line) += '\n';
    }
  }
  messages.replace(0, end + last_line.size(), others);
  return search;
}

Words places_for_headers(const SearchPath& search, const fs::path& source, const Words& headers) {
  const Words all_folders = joined({search.for_quotes, search.for_all});
  Places places;
  std::set<std::string> mentioned;
  for (const std::string& file : joined({{source}, headers})) {
    const Words beside = file != source ? Words{fs::path(file).parent_path()} : Words{};
    const Words for_quotes = joined({beside, all_folders});
    for (const Mention& header : mentions_in(read_file(file).value_or(""))) {
      mentioned.insert(header.name);
      places.look_for(header, header.is_quoted ? for_quotes : search.for_all);
    }
  }
  // A header that nothing mentions was named by a macro, or by -include, which looks in the current folder first.
  const std::set<std::string> starts = starts_in(all_folders);
  for (const std::string& header : headers) {
    Words names;
    for (const std::string& start : starts) {
      if (header.starts_with(start)) names.push_back(header.substr(start.size()));
    }
    if (std::ranges::any_of(names, [&](const std::string& name) { return mentioned.contains(name); })) continue;
    for (const std::string& name : names) places.look_for({name}, joined({{"."}, all_folders}));
  }
  return joined({places.without(headers), all_folders, search.ignored});
}

Words places_for_libraries(const Words& link_flags, const Words& linked) {
  std::set<std::string> folders = {"/usr/local/lib"};
  for (const std::string& flag : link_flags) {
    if (flag.starts_with("-L")) folders.insert(flag.substr(2));
  }
  std::istringstream library_path(environment("LIBRARY_PATH"));
  for (std::string folder; std::getline(library_path, folder, ':');) folders.insert(folder);
  for (const std::string& file : linked) folders.insert(fs::path(file).parent_path());

  Places places;
  for (const std::string& file : linked) {
    const fs::path name = fs::path(file).filename();
    const bool was_searched_for = name.extension() == ".a" || name.extension() == ".so";
    if (!was_searched_for) continue;
    for (const std::string& folder : folders) {
      for (const char* kind : {".a", ".so"}) places.try_in(folder, fs::path(name).replace_extension(kind));
    }
  }
  return places.without(linked);
}

}  // namespace inlay::tool
