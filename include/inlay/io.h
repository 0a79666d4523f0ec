// Files: NumPy's .npy, safetensors, and pictures of the autograd graph. A file that cannot be read or written throws
// FileError, and a save that fails leaves the old file whole.
#pragma once

#include <map>
#include <string>

#include "inlay/tensor.h"

#pragma GCC visibility push(default)
namespace inlay {

/// Reads a .npy file of version 1 to 3, in either order and byte order. Onto "meta" it reads the header alone.
Tensor load_npy(const std::string& path, Device device = {}, Caller = {});
/// Writes a tensor of any dtype but int4, bfloat16 and float8, which the format lacks.
void save_npy(const std::string& path, const Tensor& tensor, Caller = {});

/// Reads every tensor of a safetensors file. Onto "meta" it reads the header alone.
std::map<std::string, Tensor> load_safetensors(const std::string& path, Device device = {}, Caller = {});
/// Reads the `__metadata__` of a safetensors file, which may have none.
std::map<std::string, std::string> load_safetensors_metadata(const std::string& path, Caller = {});
/// Writes tensors of any dtype but int4 and complex128, which the format lacks.
void save_safetensors(const std::string& path, const std::map<std::string, Tensor>& tensors,
                      const std::map<std::string, std::string>& metadata = {}, Caller = {});

/// The recorded ops that led to a tensor, with their shapes and source lines, in Graphviz's DOT language.
std::string to_dot(const Tensor& output, Caller = {});
/// Writes to_dot(output), which `dot -Tsvg` draws.
void save_dot(const std::string& path, const Tensor& output, Caller = {});

}  // namespace inlay
#pragma GCC visibility pop
