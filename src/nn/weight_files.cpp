// Finding and reading the weights in a folder that Hugging Face's libraries wrote.
#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "inlay/io.h"
#include "inlay/module.h"
#include "io/file.h"
#include "io/safetensors_layout.h"
#include "tensor/scope.h"

namespace inlay::nn {

using namespace core;
namespace fs = std::filesystem;

namespace {

// Also a link that leads nowhere, or a name in a folder that is closed to us: opening it will say so.
bool is_listed(const fs::path& file) {
  std::error_code ignored;
  return fs::symlink_status(file, ignored).type() != fs::file_type::not_found;
}

std::string text_of(const fs::path& path) {
  const io::InputFile file(path);
  return file.header(0, file.size, io::max_safetensors_header_bytes);
}

nlohmann::json parsed(const std::string& text) try {
  return nlohmann::json::parse(text);
} catch (const nlohmann::json::exception& error) {
  const std::string_view message = error.what();  // "[its kind] parse error at line 3, column 7: ...; last read: ..."
  const std::string_view cause = message.substr(0, message.find("; last read"));
  if (text.starts_with("version https://git-lfs")) io::refuse("it is a Git LFS pointer; run `git lfs pull`");
  io::refuse("it is not valid JSON: {}", cause.substr(cause.find(' ') + 1));
}

// The file that transformers reads in place of the usual ones; empty if config.json names none.
std::string weights_named_in(const fs::path& config) {
  constexpr const char* setting = "transformers_weights";
  std::error_code ignored;
  const std::string text = fs::is_regular_file(config, ignored) ? text_of(config) : "";
  if (text.find(setting) == std::string::npos) return "";  // and then it need not be valid
  const nlohmann::json settings = parsed(text);
  if (!settings.contains(setting) || settings[setting].is_null()) return "";
  const fs::path name = settings[setting].is_string() ? settings[setting].get<std::string>() : "";
  if (name.empty() || name.is_absolute() || *name.lexically_normal().begin() == "..")
    io::refuse("{} must name a file in its folder, but is {}", setting,
               settings[setting].is_string() ? io::excerpt(name.native()) : "no string");
  return name;
}

[[noreturn]] void refuse_folder(const fs::path& folder) {
  std::set<std::string> names;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored))
    names.insert(entry.path().filename());
  const auto first_with = [&](std::string_view start, std::string_view end) {
    const auto matches = [&](const std::string& name) { return name.starts_with(start) && name.ends_with(end); };
    const auto found = std::ranges::find_if(names, matches);
    return found != names.end() ? io::excerpt(*found) : "";
  };
  const auto refuse_with = [](fmt::format_string<const std::string&> advice, const std::string& name) {
    if (name.empty()) return;
    io::refuse("the folder has neither model.safetensors nor model.safetensors.index.json; {}",
               fmt::format(advice, name));
  };
  refuse_with("{} is a shard, so download the index too", first_with("model-0", ".safetensors"));
  refuse_with("to read {}, name that file", first_with("", ".safetensors.index.json"));
  refuse_with("to read {}, name that file", first_with("", ".safetensors"));
  for (const char* end : {"model.bin", ".bin", ".pt", ".pth", ".gguf", ".h5", ".msgpack"})
    refuse_with("convert {} to safetensors", first_with("", end));
  refuse_with("name one of the folders in {}", first_with("snapshots", "snapshots"));
  io::refuse("the folder has neither model.safetensors nor model.safetensors.index.json; download the weights into it");
}

fs::path file_in(const fs::path& folder, Caller caller) {
  const fs::path config = folder / "config.json";
  std::string name;
  io::with_file("load_weights", config, caller, [&] { name = weights_named_in(config); });
  for (const char* usual : {"model.safetensors", "model.safetensors.index.json"}) {
    if (name.empty() && is_listed(folder / usual)) name = usual;
  }
  if (name.empty()) io::with_file("load_weights", folder, caller, [&] { refuse_folder(folder); });
  return folder / name;
}

// The shard that holds each name.
std::map<std::string, std::string> read_index(const fs::path& path) {
  const nlohmann::json index = parsed(text_of(path));
  if (!index.contains("weight_map") || !index["weight_map"].is_object())
    io::refuse(R"(the index must be a JSON object whose "weight_map" gives a file's name for each tensor)");
  for (const auto& [name, shard] : index["weight_map"].items()) {
    if (!shard.is_string())
      io::refuse(R"("weight_map" must give a file's name for {}, but has a JSON {})", io::excerpt(name),
                 shard.type_name());
  }
  return index["weight_map"];
}

}  // namespace

State load_weights(const std::string& path, Device device, Caller caller) {
  const Scope scope("load_weights", caller);
  std::error_code ignored;
  const fs::path file = fs::is_directory(path, ignored) ? file_in(path, caller) : fs::path(path);
  if (file.extension() != ".json") return load_safetensors(file, device);
  std::map<std::string, std::string> shard_of;
  io::with_file("load_weights", file, caller, [&] { shard_of = read_index(file); });

  std::set<std::string> shards;
  for (const auto& [name, shard] : shard_of) shards.insert(shard);
  State state;
  for (const std::string& shard : shards) {
    State part = load_safetensors(file.parent_path() / shard, device);
    state.merge(part);
    if (!part.empty())
      fail<FileError>("{}: {} is in more than one shard", file.string(), io::excerpt(part.begin()->first));
  }
  for (const auto& [name, shard] : shard_of) {
    if (!state.contains(name))
      fail<FileError>("{}: {} is not in its shard, {}", file.string(), io::excerpt(name), io::excerpt(shard));
  }
  return state;
}

}  // namespace inlay::nn
