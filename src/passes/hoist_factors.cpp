#include "passes/hoist_factors.h"

#include <algorithm>

#include "ir/builder.h"
#include "ir/mapping.h"
#include "ir/walk.h"
#include "passes/promote_sums.h"

namespace swell::passes {
namespace {

using ir::Opcode;
using ir::ValueId;

/// The operands of each `scaled` value.
using ScaledValues = std::unordered_map<ValueId, std::vector<ValueId>>;

std::vector<ValueId> factors_of(const ir::Op& product, const ScaledValues& scaled) {
  std::vector<ValueId> factors;
  for (std::size_t i = 0; i < 2; ++i) {
    if (scaled.contains(product.operands[i])) factors.push_back(scaled.at(product.operands[i]).back());
  }
  return factors;
}

void drop_factors(ir::Op& product, const ScaledValues& scaled) {
  for (std::size_t i = 0; i < 2; ++i) {
    if (scaled.contains(product.operands[i])) product.operands[i] = scaled.at(product.operands[i]).front();
  }
}

/// A sum that was started from zero and has yet to get its factors and its true start.
struct Debt {
  ValueId sum, start, result;
  std::vector<ValueId> factors;
  /// The sum is a short one, so no result depends on rounding the last product and the addition apart.
  bool fuses = false;
};

/// Makes `start` zero and `result` a new value, and remembers the old ones.
Debt borrow(ir::Builder& builder, ValueId& start, ValueId& result, std::vector<ValueId> factors) {
  const ir::Type type = builder.function().type(result);
  Debt debt{builder.function().add_value(type), start, result, std::move(factors)};
  start = builder.constant(type, 0);
  result = debt.sum;
  return debt;
}

void repay(ir::Builder& builder, const Debt& debt) {
  ValueId sum = debt.sum;
  for (const ValueId factor : std::span(debt.factors).first(debt.factors.size() - (debt.fuses ? 1 : 0)))
    sum = builder.compute(Opcode::multiply, {sum, factor});
  // Even a start of zero is added: it makes +0 of the -0 that a negative factor gives.
  builder.add({.code = debt.fuses ? Opcode::multiply_add : Opcode::add,
               .operands = debt.fuses ? std::vector{sum, debt.factors.back(), debt.start}
                                      : std::vector{sum, debt.start},
               .results = {debt.result}});
}

bool has_short_sums(const ir::Op& product, const target::Target& target) {
  return target.matrices[product.get<ir::Product>().instruction].short_sums;
}

/// The product that alone takes carried value `i` and alone gives its next value, if there is one.
ir::Op* plain_sum(ir::Block& body, std::size_t i) {
  const ValueId carried = body.arguments[i + 1], next = body.ops.back().operands[i];
  const auto product = std::ranges::find_if(body.ops, [&](const ir::Op& op) {
    return op.code == Opcode::mma && op.result() == next && op.operands.back() == carried;
  });
  const bool alone = ir::count_uses(body, carried) == 1 && ir::count_uses(body, next) == 1;
  return product != body.ops.end() && alone ? &*product : nullptr;
}

/// Computes `factors` outside the loop, if they are the same in each step.
bool compute_outside(ir::Builder& builder, const ir::Block& body, std::vector<ValueId>& factors) {
  const ir::ValueSet arguments(body.arguments.begin(), body.arguments.end());
  const std::vector<std::size_t> slice = ir::backward_slice(body, {factors.begin(), factors.end()});
  const bool invariant = std::ranges::all_of(slice, [&](std::size_t position) {
    const ir::Op& op = body.ops[position];
    // The author's promise about an index does not cover a loop that never runs.
    const bool may_fault = op.code == Opcode::load && op.get<ir::Access>().unchecked;
    return ir::is_repeatable(builder.function(), op) && !may_fault && !ir::uses_any(op, arguments);
  });
  if (!invariant || ir::uses_any({.operands = factors}, arguments)) return false;
  ir::Mapping mapping(builder.function());
  for (const std::size_t position : slice) {
    ir::Op copy = mapping.clone(body.ops[position]);
    if (copy.code == Opcode::load) copy.get<ir::Access>().hoisted = true;
    builder.add(std::move(copy));
  }
  for (ValueId& factor : factors) factor = mapping(factor);
  return true;
}

std::vector<Debt> hoist_from_loop(ir::Builder& builder, ir::Builder& outside, ir::Op& loop,
                                  const ScaledValues& scaled, const target::Target& target) {
  std::vector<Debt> debts;
  ir::Block& body = loop.regions.front();
  for (std::size_t i = 0; i < loop.results.size(); ++i) {
    ir::Op* product = plain_sum(body, i);
    std::vector<ValueId> factors = product == nullptr ? std::vector<ValueId>() : factors_of(*product, scaled);
    if (factors.empty() || !compute_outside(outside, body, factors)) continue;
    drop_factors(*product, scaled);
    debts.push_back(borrow(builder, loop.operands[i], loop.results[i], std::move(factors)));
    debts.back().fuses = has_short_sums(*product, target);
  }
  return debts;
}

}  // namespace

void hoist_factors(ir::Function& function, const lang::Directives& schedule, const target::Target& target) {
  // Reading the factors before the loop hides their latency, but holds registers. A matrix instruction that
  // reads shared memory leaves enough of those, unless there is a short sum beside the whole one.
  bool read_early = target.matrices.front().reads_shared;
  ScaledValues scaled;

  ir::walk(function.body, [&](const ir::Op& op) {
    if (op.code == Opcode::scaled) scaled[op.result()] = op.operands;
    if (op.code == Opcode::mma && is_promoted(op, schedule, target)) read_early = false;
  });
  ir::rewrite(function, [&](ir::Op& op, ir::Builder& builder) {
    std::vector<ir::Op> later;
    ir::Builder after(function, later);
    const std::vector<Debt> debts =
        op.code == Opcode::loop ? hoist_from_loop(builder, read_early ? builder : after, op, scaled, target)
                                : std::vector<Debt>();
    builder.add(std::move(op));
    for (ir::Op& each : later) builder.add(std::move(each));
    for (const Debt& debt : debts) repay(builder, debt);
  });
  ir::rewrite(function, [&](ir::Op& op, ir::Builder& builder) {
    std::optional<Debt> debt;
    if (op.code == Opcode::mma && !factors_of(op, scaled).empty()) {
      debt = borrow(builder, op.operands.back(), op.results.front(), factors_of(op, scaled));
      drop_factors(op, scaled);
      debt->fuses = has_short_sums(op, target);
      // In every step there is time for just one operation on each element.
      if (debt->fuses && debt->factors.size() == 2) {
        const ir::Type type = builder.function().type(debt->sum);
        debt->factors = {builder.add({Opcode::multiply, debt->factors}, type)};
      }
    } else if (op.code == Opcode::scaled) {
      const ir::Type wide{Scalar::f32, function.type(op.operands.front()).axes};
      op.code = Opcode::multiply;
      op.operands.front() = builder.add({Opcode::cast, {op.operands.front()}}, wide);
    }
    builder.add(std::move(op));
    if (debt) repay(builder, *debt);
  });
}

}  // namespace swell::passes
