// NumPy's .npz archives. Errors and saves are as in io.h. This header may gain names in a later release.
#pragma once

#include <map>
#include <string>

#include "inlay/tensor.h"

#pragma GCC visibility push(default)
namespace inlay {

/// Reads every array that numpy.savez or savez_compressed wrote. Onto "meta" it reads their headers alone.
std::map<std::string, Tensor> load_npz(const std::string& path, Device device = {}, Caller = {});

struct NpzOptions {
  bool compressed = false;
};
/// Writes tensors of the dtypes that save_npy takes. The archive is put together in memory first.
void save_npz(const std::string& path, const std::map<std::string, Tensor>& tensors, const NpzOptions& options = {},
              Caller = {});

}  // namespace inlay
#pragma GCC visibility pop
