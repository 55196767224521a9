#include "backend/direct/compile.h"

#include "backend/direct/stages.h"
#include "support/sizes.h"

namespace swell::backend::direct {
namespace {

/// The registers of a lane, which a scheduler hands out in eights to the waves that it must hold at once.
int budget_of(const ir::Grid& grid, const target::Target& target) {
  const std::int64_t waves = ceil_div(grid.waves * std::max(1, grid.persistent), target.schedulers);
  return static_cast<int>(target.max_registers_per_thread / waves / 8 * 8);
}

}  // namespace

Assembly compile(const ir::Function& function, const target::Target& target) {
  Code code = select(function, target);
  remove_unused(code);
  coalesce(code);
  const Usage usage = allocate(code, budget_of(function.grid, target));
  if (!usage.overflow.empty()) return {.overflow = usage.overflow};
  expand(code);
  spread(code);
  insert_waits(code);
  cover_hazards(code, target.name == "gfx950");
  return {print(code, usage, function, target)};
}

}  // namespace swell::backend::direct
