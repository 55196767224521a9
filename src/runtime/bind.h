#pragma once

#include <cstdint>

#include "ir/function.h"
#include "sim/launch.h"
#include "swell/arguments.h"

namespace swell::runtime {

/// A launch that has passed every check.
struct Call {
  /// The addresses are the device's. Strides are as compiled, also those that reach no element.
  sim::Launch launch;
  /// Enough for all tiles.
  std::int64_t workgroups = 0;
};

/// Checks `arguments` against all that the compiled `function` relies on, and finds its parameters.
Call bind(const ir::Function& function, const Arguments& arguments);

/// The call as a device starts it: a persistent grid has no more than `resident` workgroups, and is told
/// their number.
Call with_resident(const ir::Function& function, Call call, std::int64_t resident);

/// The value of an expression in the function's parameters.
std::int64_t evaluate(const ir::Function& function, const sim::Launch& launch, const Expr& expr);

}  // namespace swell::runtime
