// Errors that only the data can reveal. The CPU throws them at once; a GPU records them for the next wait.
#pragma once

#include <cstdint>
#include <string>

#include "inlay/error.h"

namespace inlay::kernels {

// The op and the user's line. The strings last as long as the program, so a GPU can hand the pointers back.
struct Site {
  const char* op;
  const char* file;
  int line;
};

inline std::string describe(const Site& site, const std::string& what) {
  if (site.op == nullptr) return what;
  std::string text = std::string(site.op).append(": ").append(what);
  if (site.file != nullptr)
    text.append(" (").append(site.file).append(":").append(std::to_string(site.line)).append(")");
  return text;
}

struct Fault {
  enum class Kind : int { index_out_of_range, class_out_of_range, wrong_value_count, source_too_short, failed_check };

  // For the two kinds that compare counts: a source may be longer than needed, but a list of values may not.
  constexpr bool is_acceptable_count() const {
    return kind == Kind::source_too_short ? given >= wanted : given == wanted;
  }

  Kind kind;
  int axis;
  int64_t given;   // the index, or the number of values
  int64_t wanted;  // the size of the axis, or the number of set positions
  Site site;
  const char* message = nullptr;  // of a failed check; "{}" in it stands for `given`
};

inline std::string describe(const Fault& fault) {
  const std::string given = std::to_string(fault.given);
  const std::string wanted = std::to_string(fault.wanted);
  switch (fault.kind) {
    case Fault::Kind::index_out_of_range:
      return describe(fault.site, "index " + given + " is out of range for axis " + std::to_string(fault.axis) +
                                      ", which has size " + wanted);
    case Fault::Kind::class_out_of_range:
      return describe(fault.site, "target " + given + " is out of range for " + wanted +
                                      " classes; to skip it, make it the ignore_index");
    case Fault::Kind::wrong_value_count:
      return describe(fault.site, "got " + given + " values for the " + wanted +
                                      " positions that the mask selects; give as many, or just one");
    case Fault::Kind::failed_check: {
      std::string message = fault.message;
      if (const size_t place = message.find("{}"); place != std::string::npos) message.replace(place, 2, given);
      return describe(fault.site, message);
    }
    default: return describe(fault.site, "the source has " + given + " elements, but the mask selects " + wanted);
  }
}

[[noreturn]] inline void raise(const Fault& fault) {
  if (fault.kind == Fault::Kind::failed_check) throw Error(describe(fault));
  throw IndexError(describe(fault));
}

}  // namespace inlay::kernels
