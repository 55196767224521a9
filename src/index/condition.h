#pragma once

#include <span>
#include <vector>

#include "index/expr.h"

namespace swell::index {

// A condition is an expression that is to be >= 0.

/// The same condition in lowest terms. Neighbouring elements under an aligned bound get equal ones, which is
/// what lets their accesses merge.
Expr normalize_condition(const Expr& condition);

/// Whether the condition follows from the symbols' ranges and at most one of `facts`, which are conditions
/// too.
bool proves(const Expr& condition, std::span<const Expr> facts = {});

/// The conjunction in normal form: sorted, with nothing that is proved or implied by another.
/// One that is proved false is the single condition -1.
std::vector<Expr> simplify_conditions(std::span<const Expr> conditions, std::span<const Expr> facts = {});

/// Whether simplified conditions are known to be false.
inline bool never_holds(std::span<const Expr> conditions) {
  return conditions.size() == 1 && conditions.front().is_constant();
}

}  // namespace swell::index
