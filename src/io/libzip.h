// libzip, which is loaded at the first archive, since it brings several other libraries with it.
#pragma once

#include <dlfcn.h>
#include <zip.h>

#include "io/source.h"

namespace inlay::io {

class Libzip {
  static void* require_found(void* address) {
    if (address == nullptr) refuse("could not load libzip: {}", dlerror());
    return address;
  }
  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(require_found(dlsym(library_, name)));
  }

  void* library_ = require_found(dlopen(INLAY_LIBZIP_SONAME, RTLD_NOW | RTLD_LOCAL));

 public:
  static const Libzip& get() {
    static const Libzip zip;
    return zip;
  }

#define INLAY_ZIP_FUNCTION(name) decltype(&zip_##name) name = find<decltype(zip_##name)>("zip_" #name)  // NOLINT
  INLAY_ZIP_FUNCTION(open);
  INLAY_ZIP_FUNCTION(discard);
  INLAY_ZIP_FUNCTION(close);
  INLAY_ZIP_FUNCTION(get_num_entries);
  INLAY_ZIP_FUNCTION(stat_index);
  INLAY_ZIP_FUNCTION(fopen_index);
  INLAY_ZIP_FUNCTION(fread);
  INLAY_ZIP_FUNCTION(fclose);
  INLAY_ZIP_FUNCTION(file_strerror);
  INLAY_ZIP_FUNCTION(strerror);
  INLAY_ZIP_FUNCTION(error_init_with_code);
  INLAY_ZIP_FUNCTION(error_strerror);
  INLAY_ZIP_FUNCTION(error_fini);
  INLAY_ZIP_FUNCTION(source_buffer_create);
  INLAY_ZIP_FUNCTION(source_buffer_fragment);
  INLAY_ZIP_FUNCTION(open_from_source);
  INLAY_ZIP_FUNCTION(source_keep);
  INLAY_ZIP_FUNCTION(source_free);
  INLAY_ZIP_FUNCTION(source_open);
  INLAY_ZIP_FUNCTION(source_read);
  INLAY_ZIP_FUNCTION(source_close);
  INLAY_ZIP_FUNCTION(file_add);
  INLAY_ZIP_FUNCTION(set_file_compression);
  INLAY_ZIP_FUNCTION(file_set_mtime);
#undef INLAY_ZIP_FUNCTION
};

}  // namespace inlay::io
