// The one way to load an optional library or module. What is loaded stays loaded.
#pragma once

#include <dlfcn.h>

#include <string>
#include <utility>

#include "inlay/error.h"

namespace inlay::kernels {

// Each failure is an Error that names the file and gives the loader's reason.
class SharedLibrary {
 public:
  explicit SharedLibrary(std::string file)
      : file_(std::move(file)), handle_(require_found(dlopen(file_.c_str(), RTLD_NOW | RTLD_LOCAL))) {}
  SharedLibrary(const std::string& stem, int major_version)
      : SharedLibrary("lib" + stem + ".so." + std::to_string(major_version)) {}

  static bool is_loaded(const char* file) { return dlopen(file, RTLD_NOW | RTLD_NOLOAD) != nullptr; }

  template <class Function>
  Function* find(const std::string& symbol) const {
    return reinterpret_cast<Function*>(require_found(dlsym(handle_, symbol.c_str())));
  }

 private:
  void* require_found(void* address) const {
    if (address != nullptr) return address;
    const std::string reason = dlerror();
    throw Error("could not load " + file_ + ": " + reason);
  }

  std::string file_;
  void* handle_;
};

}  // namespace inlay::kernels
