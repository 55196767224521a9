#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "index/expr.h"
#include "ir/opcode.h"
#include "sim/elements.h"

// In all of these, the result has only those axes of `order` that an operand has.

namespace swell::sim {

/// ir::evaluate on every element, with poison carried along.
Elements compute(ir::Opcode code, Scalar result_type, std::vector<Value> operands, const Axes& order);
Value apply(ir::Opcode code, Scalar result_type, std::vector<Value> operands, const Axes& order);

/// `value` as `type`.
Value cast(const Value& value, Scalar type);

/// The sum of i64 terms, formed so that few additions take place at the full rank.
Value sum_terms(std::vector<Value> terms, const Axes& order);

/// An index expression on every element, as i64.
Value evaluate_index(const Expr& expr, const std::function<Value(ir::ValueId)>& symbol_value,
                     const Axes& order);

/// Where the i64 `value` is >= 0.
Value not_negative(const Value& value);

}  // namespace swell::sim
