// NumPy's .npz archives. Errors and saves are as in io.h.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "inlay/tensor.h"

#pragma GCC visibility push(default)
namespace inlay {

/// Reads what numpy.savez or savez_compressed wrote: every array that inlay has a dtype for, so not those of strings or
/// objects. Onto "meta" it reads their headers alone.
std::map<std::string, Tensor> load_npz(const std::string& path, Device device = {}, Caller = {});
/// Reads these arrays alone, as in load_npz(path, {"data", "indices"}). One that cannot be given is an error.
std::map<std::string, Tensor> load_npz(const std::string& path, const std::vector<std::string>& names,
                                       Device device = {}, Caller = {});
// Braces choose this over a Device. Empty ones stand for the default, as elsewhere.
inline std::map<std::string, Tensor> load_npz(const std::string& path, std::initializer_list<std::string> names,
                                              Device device = {}, Caller caller = {}) {
  if (names.size() == 0) return load_npz(path, device, caller);
  return load_npz(path, std::vector<std::string>(names), device, caller);
}

struct NpzOptions {
  bool compressed = false;
};
/// Writes tensors of the dtypes that save_npy takes. The archive is put together in memory first.
void save_npz(const std::string& path, const std::map<std::string, Tensor>& tensors, const NpzOptions& options = {},
              Caller = {});

}  // namespace inlay
#pragma GCC visibility pop
