#pragma once

#include <vector>

#include "ir/function.h"
#include "sim/launch.h"

namespace swell::sim {

/// A launch of a function, with what all its workgroups need to know of it.
struct Program {
  Program(const ir::Function& code, const Launch& arguments);

  /// An expression in terms of parameters.
  std::int64_t evaluate(const Expr& expr) const;

  const ir::Function& function;
  const Launch& launch;
  /// By value: where an interpreter keeps it. Values that are never needed at once share a slot, so that
  /// memory follows what is live and not the length of the code.
  std::vector<int> slot_of;
  int slot_count = 0;
  /// By value: the operation that gives it, if any.
  std::vector<const ir::Op*> definition;
};

/// "store at file:line", for reports.
std::string describe(const ir::Op& op);

}  // namespace swell::sim
