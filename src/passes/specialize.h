#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "ir/function.h"
#include "lang/directives.h"

namespace swell::passes {

/// What the compiled code may rely on about a buffer. Every launch checks it.
struct BufferFacts {
  /// Whether the strides are those of a dense row-major array, and so follow from the shape.
  bool dense = true;
  /// Otherwise: the axis whose stride is 1, or -1 for none. The other strides are parameters.
  int unit_axis = -1;
  /// A power of two up to 16, at least the element's size. It divides the address, and unless the buffer is
  /// dense every stride in bytes but the unit one. Above the element's size, those strides are not 0.
  int alignment_bytes = 16;
  /// Whether it spans less than ir::kSmallBufferBytes, if its compiled-in shape does not say otherwise.
  bool small = true;
};

/// What is known at compile time besides the kernel and its schedule.
struct Facts {
  /// By the name of a dimension. The others are parameters.
  std::map<std::string, std::int64_t> sizes;
  /// By the name of a buffer. The others are dense and aligned to 16 bytes.
  std::map<std::string, BufferFacts> buffers;
  /// Whether the author's promises about indices are to be checked, and not relied on.
  bool check_bounds = false;
};

/// Puts in tile sizes, known sizes, assumptions (K % 256 == 0 makes K 256 q) and strides, so that all later
/// index arithmetic can use them. A loop over a dimension then counts its tiles from 0.
void specialize(ir::Function& function, const lang::Directives& schedule, const Facts& facts);

}  // namespace swell::passes
