#include "ir/builder.h"

#include <algorithm>
#include <utility>

#include "ir/walk.h"

namespace swell::ir {

void Builder::add(Op op) {
  if (op.location.line == 0) op.location = location_;
  ops_->push_back(std::move(op));
}

ValueId Builder::add(Op op, Type type, index::Range range) {
  const ValueId result = function_->add_value(std::move(type), range);
  op.results = {result};
  add(std::move(op));
  return result;
}

ValueId Builder::constant(Type type, std::uint64_t bits) {
  return add({.code = Opcode::constant, .attribute = Bits{bits}}, std::move(type));
}

ValueId Builder::compute(Opcode code, const std::vector<ValueId>& operands) {
  return add({code, operands}, function_->type(operands.front()));
}

ValueId Builder::or_zero(ValueId condition, ValueId value) {
  const ValueId zero = constant(function_->type(value), 0);
  return add({Opcode::select, {condition, value, zero}}, function_->type(value));
}

ValueId Builder::index(const Expr& expr, Scalar type) {
  return add({.code = Opcode::index, .indices = {expr}}, {type});
}

ValueId Builder::test(std::vector<Expr> conditions) {
  return add({.code = Opcode::test, .indices = std::move(conditions)}, {Scalar::boolean});
}

Expr Builder::opaque(const Expr& expr, index::Range range) {
  return function_->symbol(add({.code = Opcode::index, .indices = {expr}}, {Scalar::i32}, range));
}

Expr Builder::bounded(const Expr& count, std::int64_t most) {
  return count.is_constant() ? count : opaque(count, {0, std::min(most, count.range().high)});
}

Expr Builder::quotient(const Expr& dividend, const Expr& divisor) {
  if (const auto constant = divisor.as_constant()) return dividend / std::max<std::int64_t>(1, *constant);
  return function_->symbol(add({Opcode::divide, {index(dividend, Scalar::u32), index(divisor, Scalar::u32)}},
                               {Scalar::u32}, {0, dividend.range().high}));
}

Expr Builder::hardware(Hardware which, std::int64_t count) {
  return function_->symbol(
      add({.code = Opcode::hardware, .attribute = which}, {Scalar::i32}, {0, count - 1}));
}

void Builder::branch(ValueId condition, std::vector<Op> if_true, std::vector<Op> if_false) {
  Op op{Opcode::branch, {condition}};
  for (std::vector<Op>* ops : {&if_true, &if_false}) {
    ops->push_back({Opcode::yield});
    op.regions.push_back({{}, std::move(*ops)});
  }
  add(std::move(op));
}

Scalar integer_type_for(const index::Range& range) {
  return range.within(index::kInt32Range) ? Scalar::i32 : Scalar::i64;
}

ValueId add_counter(Function& function, const Expr& begin, const Expr& end) {
  const index::Range first = begin.range(), limit = end.range();
  const bool narrow = first.within(index::kInt32Range) && limit.within(index::kInt32Range);
  return function.add_value({narrow ? Scalar::i32 : Scalar::i64}, {first.low, (end - 1).range().high});
}

std::vector<Expr> local_positions(Function& function) {
  std::vector<Expr> positions;
  std::vector<Op>& ops = function.body.ops;
  for (int dim = 0; dim < std::ssize(function.dimensions); ++dim) {
    const std::int64_t extent = std::max<std::int64_t>(1, function.dimensions[dim].tile);
    auto iota = std::ranges::find_if(
        ops, [dim](const Op& op) { return op.code == Opcode::iota && op.get<Along>().dim == dim; });
    if (iota == ops.end()) {
      const ValueId value = function.add_value({Scalar::i32, {{dim, extent}}}, {0, extent - 1});
      iota = ops.insert(ops.begin(), {.code = Opcode::iota, .attribute = Along{dim}, .results = {value}});
    }
    positions.push_back(function.symbol(iota->result()));
  }
  return positions;
}

void rewrite(Function& function, const std::function<void(Op&, Builder&)>& replace) {
  for_each_block(function.body, [&](Block& block, Op*) {
    std::vector<Op> old = std::exchange(block.ops, {});
    for (Op& op : old) {
      Builder builder(function, block.ops, op.location);
      replace(op, builder);
    }
  });
}

ValueId add_carried(Function& function, Op& loop, ValueId initial, ValueId argument, ValueId next) {
  Block& body = loop.regions.front();
  loop.operands.push_back(initial);
  body.arguments.push_back(argument);
  body.ops.back().operands.push_back(next);
  loop.results.push_back(function.add_value(function.type(argument)));
  return loop.results.back();
}

}  // namespace swell::ir
