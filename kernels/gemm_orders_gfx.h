#pragma once

#include "swell/swell.h"

// The named orders of a step of gemm_kernel on AMD's chips. Each adds to a schedule that has its tile and
// waves.

namespace swell::kernels {

/// Everything goes through shared memory. A step has two halves along K if `halves`, each read and then
/// multiplied.
void order_double_buffer(Schedule& schedule, int ahead, bool halves);

/// The same with half of the waves one phase behind, so that two waves on a SIMD take turns at its matrix
/// unit. The parts named in `scales` go straight to registers.
void order_ping_pong(Schedule& schedule, int ahead, bool halves, const std::vector<std::string>& scales);

/// For waves that all need the same a and each its own b: a goes through shared memory, and b straight to
/// registers.
void order_asymmetric(Schedule& schedule);

/// Halves of a and b take turns in two slots each. Each phase multiplies one quarter of the tile, reads the
/// half that a later phase needs, and refills the half that has just been read, for the step after next.
void order_four_wave(Schedule& schedule);

}  // namespace swell::kernels
