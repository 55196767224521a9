#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "ir/function.h"

namespace swell::ir {

/// Appends operations to a list.
class Builder {
 public:
  Builder(Function& function, std::vector<Op>& ops, Location location = {})
      : function_(&function), ops_(&ops), location_(location) {}

  Function& function() const { return *function_; }
  /// The line of the operations to come, where they name none.
  void set_location(const Location& location) { location_ = location; }

  /// Appends to `ops` from now on, and gives the list appended to before.
  std::vector<Op>& redirect(std::vector<Op>& ops) { return *std::exchange(ops_, &ops); }

  /// Appends an operation as it is.
  void add(Op op);
  /// Appends an operation and gives it one result.
  ValueId add(Op op, Type type, index::Range range = {});

  ValueId constant(Type type, std::uint64_t bits);
  /// An operation whose result has its first operand's type.
  ValueId compute(Opcode code, const std::vector<ValueId>& operands);
  /// The value where the condition holds, and else zero.
  ValueId or_zero(ValueId condition, ValueId value);
  /// An expression as a scalar of an integer type.
  ValueId index(const Expr& expr, Scalar type = Scalar::i32);
  /// Whether all the conditions, on scalars, hold.
  ValueId test(std::vector<Expr> conditions);
  /// A new symbol for `expr`, which has 32 bits and is known to lie in `range`.
  Expr opaque(const Expr& expr, index::Range range);
  /// As `opaque`, for what lies from 0 to `most`. A constant stays as it is.
  Expr bounded(const Expr& count, std::int64_t most = index::kInt32Range.high);
  /// Of two numbers of 31 bits. The divisor is not 0 where the code runs.
  Expr quotient(const Expr& dividend, const Expr& divisor);
  /// A number from the hardware, known to lie in [0, count).
  Expr hardware(Hardware which, std::int64_t count);
  /// Appends a branch with no results.
  void branch(ValueId condition, std::vector<Op> if_true, std::vector<Op> if_false = {});

 private:
  Function* function_;
  std::vector<Op>* ops_;
  Location location_;
};

/// The narrower of i32 and i64 that holds the range.
Scalar integer_type_for(const index::Range& range);

/// A new counter for a loop from `begin` up to `end`.
ValueId add_counter(Function& function, const Expr& begin, const Expr& end);

/// The `iota` of each dimension of tile IR, by number. Those that the function lacks are added at its start.
std::vector<Expr> local_positions(Function& function);

/// Rebuilds every block, innermost first. `replace` appends what takes each operation's place.
void rewrite(Function& function, const std::function<void(Op&, Builder&)>& replace);

/// Makes `loop` carry one more value, and gives the loop's result for it.
ValueId add_carried(Function& function, Op& loop, ValueId initial, ValueId argument, ValueId next);

}  // namespace swell::ir
