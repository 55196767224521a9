// The passes, in order.
#include "backend/pipeline.h"

#include "ir/verify.h"
#include "passes/check_writes.h"
#include "passes/remove_dead_code.h"
#include "passes/resolve_shared_shapes.h"

namespace swell::backend {

ir::Function to_tile_ir(const ir::Function& kernel, const lang::Directives& schedule, const passes::Facts& facts) {
  ir::Function function = kernel;
  passes::specialize(function, schedule, facts);
  passes::resolve_shared_shapes(function);
  passes::check_writes(function);
  passes::remove_dead_code(function);
  ir::verify(function, "specialize");
  return function;
}

}  // namespace swell::backend
