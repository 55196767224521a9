#pragma once

#include <array>

#include "sim/amd/wave.h"

namespace swell::sim::amd {

/// How DPP feeds a vector instruction's first source from other lanes.
struct Dpp {
  /// By lane: the lane that it reads, or -1 for none.
  std::array<int, kLanes> sources;
  /// Those that the row and bank masks let write.
  LaneMask enabled = 0;
  /// Whether a lane without an active source reads zero. If not, it does not write.
  bool reads_zero = false;
};

Dpp take_dpp(Instruction& instruction);

}  // namespace swell::sim::amd
