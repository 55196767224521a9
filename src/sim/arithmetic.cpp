#include "sim/arithmetic.h"

#include <algorithm>
#include <array>

#include "index/atom.h"
#include "ir/evaluate.h"
#include "sim/typed_loops.h"
#include "support/error.h"

namespace swell::sim {
namespace {

using ir::Opcode;
using SymbolValue = std::function<Value(ir::ValueId)>;

constexpr std::size_t kMostOperands = 3;

std::int64_t position_in(const Elements& operand, std::int64_t i) { return operand.size() == 1 ? 0 : i; }

void evaluate_each(Opcode code, std::span<const Value> operands, Elements& result) {
  std::array<std::uint64_t, kMostOperands> bits{};
  for (std::int64_t i = 0; i < result.size(); ++i) {
    for (std::size_t k = 0; k < operands.size(); ++k)
      bits[k] = operands[k]->bits(position_in(*operands[k], i));
    result.set_bits(
        i, ir::evaluate(code, result.type(), operands.back()->type(), {bits.data(), operands.size()}));
  }
}

void propagate_each(Opcode code, std::span<const Value> operands, Elements& result) {
  std::array<std::uint64_t, kMostOperands> bits{};
  std::array<Poison, kMostOperands> poisons{};
  for (std::int64_t i = 0; i < result.size(); ++i) {
    for (std::size_t k = 0; k < operands.size(); ++k) {
      bits[k] = operands[k]->bits(position_in(*operands[k], i));
      poisons[k] = operands[k]->poison(position_in(*operands[k], i));
    }
    result.add_poison(i, propagate(code, result.type(), operands.back()->type(),
                                   {bits.data(), operands.size()}, {poisons.data(), operands.size()}));
  }
}

Value evaluate_atom(const index::Atom& atom, const SymbolValue& symbol_value, const Axes& order) {
  using Kind = index::Atom::Kind;
  if (atom.kind == Kind::symbol) return cast(symbol_value(static_cast<ir::ValueId>(atom.number)), i64);
  const Value left = evaluate_index(atom.left, symbol_value, order);
  if (atom.kind == Kind::minimum) {
    return apply(Opcode::minimum, i64, {left, evaluate_index(atom.right, symbol_value, order)}, order);
  }
  auto result = std::make_shared<Elements>(i64, left->axes());
  for (std::int64_t i = 0; i < result->size(); ++i) {
    const std::int64_t dividend = left->words<std::int64_t>()[i];
    result->words<std::int64_t>()[i] = atom.kind == Kind::quotient ? index::floor_div(dividend, atom.number)
                                                                   : index::floor_mod(dividend, atom.number);
    result->add_poison(i, left->poison(i));
  }
  return result;
}

}  // namespace

Elements compute(Opcode code, Scalar result_type, std::vector<Value> operands, const Axes& order) {
  ensure(!operands.empty() && operands.size() <= kMostOperands,
         "an operation has a wrong number of operands");
  Elements result(result_type, axes_among(order, operands));
  for (Value& operand : operands) {
    const bool may_stay_single = operands.size() == 2 && &operand == &operands.back();
    if (!may_stay_single || operand->size() != 1) operand = expand(operand, result.axes());
  }
  if (!run_typed_loop(code, operands, result)) evaluate_each(code, operands, result);
  if (std::ranges::any_of(operands, &Elements::has_poison)) propagate_each(code, operands, result);
  return result;
}

Value apply(Opcode code, Scalar result_type, std::vector<Value> operands, const Axes& order) {
  return std::make_shared<Elements>(compute(code, result_type, std::move(operands), order));
}

Value cast(const Value& value, Scalar type) {
  return value->type() == type ? value : apply(Opcode::cast, type, {value}, value->axes());
}

Value sum_terms(std::vector<Value> terms, const Axes& order) {
  if (terms.empty()) return integer(0);
  // Each term, from the smallest up, joins the next that has all its axes. The largest takes the rest.
  std::ranges::sort(terms, {}, &Elements::size);
  for (auto term = terms.begin(); term + 1 != terms.end(); ++term) {
    const auto host = std::find_if(term + 1, terms.end() - 1, [&](const Value& other) {
      return std::ranges::all_of((*term)->axes(),
                                 [&](const ir::Axis& axis) { return other->has_dim(axis.dim); });
    });
    *host = apply(Opcode::add, i64, {*host, *term}, order);
  }
  return terms.back();
}

Value evaluate_index(const Expr& expr, const SymbolValue& symbol_value, const Axes& order) {
  std::vector<Value> terms;
  if (expr.constant() != 0) terms.push_back(integer(expr.constant()));
  for (const index::Term& term : expr.terms()) {
    Value product = term.coefficient == 1 ? nullptr : integer(term.coefficient);
    for (const index::AtomRef& atom : term.factors) {
      const Value factor = evaluate_atom(*atom, symbol_value, order);
      product = product ? apply(Opcode::multiply, i64, {factor, product}, order) : factor;
    }
    terms.push_back(std::move(product));
  }
  return sum_terms(std::move(terms), order);
}

Value not_negative(const Value& value) {
  auto result = std::make_shared<Elements>(Scalar::boolean, value->axes());
  const auto* numbers = value->words<std::uint64_t>();
  auto* out = result->words<std::uint32_t>();
  for (std::int64_t i = 0, size = result->size(); i < size; ++i) {
    out[i] = static_cast<std::uint32_t>(~numbers[i] >> 63);
  }
  for (std::int64_t i = 0; value->has_poison() && i < result->size(); ++i) {
    result->add_poison(i, spread(value->poison(i), Scalar::boolean));
  }
  return result;
}

}  // namespace swell::sim
