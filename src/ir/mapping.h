#pragma once

#include <unordered_map>

#include "ir/function.h"

namespace swell::ir {

/// Replaces values by others. Values that it has not been told of stay as they are.
class Mapping {
 public:
  explicit Mapping(Function& function) : function_(&function) {}

  void set(ValueId from, ValueId to);
  /// For a value that only indices and guards use, such as a loop's counter.
  void set_symbol(ValueId from, Expr to);

  ValueId operator()(ValueId value) const;
  Expr operator()(const Expr& expr) const;

  /// Rewrites the uses of the operation itself.
  void apply(Op& op) const;
  /// Rewrites every use in the block.
  void apply(Block& block) const;

  /// A copy that uses the replacements and defines new values, which replace the original's from then on.
  Op clone(const Op& op);

 private:
  ValueId renew(ValueId value);

  Function* function_;
  std::unordered_map<ValueId, ValueId> values_;
  std::unordered_map<ValueId, Expr> symbols_;
};

}  // namespace swell::ir
