// One of NVIDIA's libraries, which are too large to load before they are needed.
#pragma once

#include <dlfcn.h>

#include <string>

#include "inlay/error.h"

namespace inlay::kernels::cuda {

class SharedLibrary {
 public:
  SharedLibrary(const char* stem, int major_version)
      : name_(std::string("lib") + stem + ".so." + std::to_string(major_version)),
        library_(require_found(dlopen(name_.c_str(), RTLD_NOW))) {}

  template <class Function>
  Function* find(const std::string& symbol) const {
    return reinterpret_cast<Function*>(require_found(dlsym(library_, symbol.c_str())));
  }

 private:
  void* require_found(void* address) const {
    if (address == nullptr) throw Error("could not load " + name_ + ": " + dlerror());
    return address;
  }

  std::string name_;
  void* library_;
};

}  // namespace inlay::kernels::cuda
