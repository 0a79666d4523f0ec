// All the members of a module, however deep.
#pragma once

#include "inlay/module.h"
#include "tensor/input.h"

namespace inlay::nn {

struct Listing {
  struct Entry {
    std::string name;
    Tensor* tensor;
    bool is_parameter;
  };
  struct Node {
    std::string name;  // within its parent
    Module* module;
    int depth;
    size_t first_entry;
    size_t end_entry;
  };

  // Only a caller that has the module as mutable may write through the pointers.
  explicit Listing(const Module& root);

  // The entries of each distinct tensor.
  std::vector<std::vector<const Entry*>> by_tensor() const;
  // The same, with each view after any tensor that it may be a view of.
  std::vector<std::vector<const Entry*>> bases_first() const;

  std::vector<Entry> entries;
  std::vector<Node> nodes;  // each before those within it
};

// A few of the names, quoted, for a message.
std::string some_of(const std::vector<std::string>& names);

// The options for a new layer's tensors.
Options for_new_layer(DType dtype = get_default_dtype());

}  // namespace inlay::nn
