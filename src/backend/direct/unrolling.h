#pragma once

#include <optional>

#include "ir/function.h"
#include "lang/directives.h"

namespace swell::backend::direct {

/// The schedule with each loop of distributed IR that only fetches and multiplies unrolled until its slots
/// and its sets of registers come round again. Shared addresses are then immediates, and no register is
/// moved. Nothing if there is no such loop, or if the schedule has its own number for each. Under LLVM the
/// same loops spill at the largest tiles.
std::optional<lang::Directives> unrolled_by_slots(const ir::Function& function,
                                                  const lang::Directives& schedule);

}  // namespace swell::backend::direct
