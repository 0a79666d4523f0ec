// libzip, which is loaded at the first archive, since it brings several other libraries with it.
#pragma once

#include <zip.h>

#include "io/source.h"
#include "kernels/shared_library.h"

namespace inlay::io {

class Libzip {
  kernels::SharedLibrary library_{INLAY_LIBZIP_SONAME};

 public:
  static const Libzip& get() try {
    static const Libzip zip;
    return zip;
  } catch (const Error& error) {
    refuse("{}", error.what());
  }

#define INLAY_ZIP_FUNCTION(name) \
  decltype(&zip_##name) name = library_.find<decltype(zip_##name)>("zip_" #name)  // NOLINT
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
