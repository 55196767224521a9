#pragma once

#include "ir/walk.h"

namespace swell::backend::direct {

/// The values that the lanes of a wave may disagree on, or that only vector instructions can compute: what
/// comes from the lane's number, from memory or from float arithmetic. The rest can live in scalar registers.
ir::ValueSet per_lane_values(const ir::Function& function);

}  // namespace swell::backend::direct
