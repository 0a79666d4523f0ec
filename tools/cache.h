// The cache of compiled scripts and precompiled headers: one folder for each.
#pragma once

#include <functional>
#include <set>

#include "system.h"

namespace inlay::tool {

// A path that a build depended on, and what about it.
struct Input {
  enum class By {
    content,
    stamp,     // which is quicker, but also changes when the file is only touched
    location,  // whether it exists, and where its links lead
  };

  bool operator<(const Input& other) const { return path != other.path ? path < other.path : by < other.by; }

  std::string path;
  By by = By::content;
};
using Inputs = std::set<Input>;

// While it lives, no other run rebuilds or removes its folder.
class CacheEntry {
 public:
  // `key` holds all that the result depends on, apart from the inputs that building it reveals. `outputs` names
  // the files in the entry that make up the result.
  CacheEntry(const Words& key, Words outputs);
  CacheEntry(const CacheEntry&) = delete;
  CacheEntry& operator=(const CacheEntry&) = delete;
  ~CacheEntry();

  fs::path operator/(const char* name) const { return folder_ / name; }
  // Whether the file lies in this entry or another, as opposed to being the user's.
  bool is_generated(const fs::path& file) const;

  // Calls `build`, which gives nothing if it fails, unless the entry was built from inputs that are still the same,
  // and still has its outputs. Returns whether the entry can be used.
  bool update(const std::function<std::optional<Inputs>()>& build);
  const Inputs& inputs() const { return inputs_; }

 private:
  bool is_fresh();
  std::string stamps_of_outputs() const;
  void record(fs::file_time_type build_start) const;

  fs::path folder_;
  Words outputs_;
  int lock_ = -1;
  Inputs inputs_;
};

}  // namespace inlay::tool
