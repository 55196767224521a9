#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "ir/function.h"
#include "lang/directives.h"
#include "passes/specialize.h"
#include "target/target.h"

namespace swell::backend {

/// Tile IR with its sizes in place: what `cpu` runs. Of the schedule it takes tile sizes and assumptions.
ir::Function to_tile_ir(const ir::Function& kernel, const lang::Directives& schedule,
                        const passes::Facts& facts);

/// Tile IR to distributed IR.
ir::Function to_distributed_ir(ir::Function function, const lang::Directives& schedule,
                               const target::Target& target);

/// Distributed IR to the thread IR that is simulated and printed.
ir::Function to_thread_ir(ir::Function function, const lang::Directives& schedule,
                          const target::Target& target);

}  // namespace swell::backend
