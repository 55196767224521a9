#include "passes/expand_indices.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "ir/builder.h"
#include "ir/evaluate.h"
#include "ir/walk.h"

namespace swell::passes {
namespace {

using index::Atom;
using index::Term;
using ir::integer_type_for;
using ir::kNoValue;
using ir::Opcode;
using ir::ValueId;

// Any target's instructions hold an offset below this.
constexpr std::int64_t kImmediateLimit = 1 << 16;

class Expander {
 public:
  explicit Expander(ir::Function& function) : function_(function), builder_(function, function.body.ops) {
    for (const ir::Parameter& parameter : function.parameters) parameters_.insert(parameter.value);
  }

  void expand(ir::Block& block) {
    std::vector<ir::Op> old = std::exchange(block.ops, {});
    std::vector<ir::Op>& outer = builder_.redirect(block.ops);
    for (ir::Op& op : old) {
      builder_.set_location(op.location);
      expand(op);
      if (!op.regions.empty()) expand_regions(op);
      builder_.add(std::move(op));
    }
    builder_.redirect(outer);
  }

 private:
  void expand_regions(ir::Op& op) {
    ir::Block& first = op.regions.front();
    if (op.code == Opcode::loop && !op.get<ir::Loop>().over_grid && !ir::contains(first, Opcode::loop)) {
      varying_ = ir::dependents(first, {first.arguments.begin(), first.arguments.end()});
    }
    for (ir::Block& region : op.regions) expand(region);
    if (op.code == Opcode::loop) varying_.clear();
  }

  ValueId number(std::int64_t value, Scalar type) {
    return builder_.constant({type}, ir::from_integer(type, value));
  }

  ValueId as(ValueId value, Scalar type) {
    return function_.type(value).element == type ? value : builder_.add({Opcode::cast, {value}}, {type});
  }

  ValueId with(Opcode code, ValueId value, std::int64_t constant) {
    return builder_.compute(code, {value, number(constant, function_.type(value).element)});
  }

  ValueId divide(const Atom& atom) {
    const index::Range range = atom.left.range();
    const bool narrow = range.within(index::kInt32Range) && atom.number <= index::kInt32Range.high / 2;
    const ValueId dividend = emit(atom.left, narrow ? Scalar::i32 : Scalar::i64);
    const bool quotient = atom.kind == Atom::Kind::quotient;
    if (const auto divisor = static_cast<std::uint64_t>(atom.number); std::has_single_bit(divisor)) {
      return quotient ? with(Opcode::shift_right, dividend, std::countr_zero(divisor))
                      : with(Opcode::bit_and, dividend, atom.number - 1);
    }
    const Opcode code = quotient ? Opcode::divide : Opcode::remainder;
    if (range.low >= 0) return with(code, narrow ? as(dividend, Scalar::u32) : dividend, atom.number);
    // The hardware rounds toward zero, so a negative remainder means one too many.
    const ValueId negative =
        with(Opcode::shift_right, with(Opcode::remainder, dividend, atom.number), narrow ? 31 : 63);
    return builder_.compute(Opcode::add,
                            {with(code, dividend, atom.number),
                             quotient ? negative : with(Opcode::bit_and, negative, atom.number)});
  }

  ValueId emit(const Atom& atom) {
    if (atom.kind == Atom::Kind::symbol) return static_cast<ValueId>(atom.number);
    if (atom.kind != Atom::Kind::minimum) return divide(atom);
    const Scalar type =
        atom.left.range().within(index::kInt32Range) ? integer_type_for(atom.right.range()) : Scalar::i64;
    return builder_.compute(Opcode::minimum, {emit(atom.left, type), emit(atom.right, type)});
  }

  ValueId add(ValueId sum, ValueId value) {
    return sum == kNoValue ? value : builder_.compute(Opcode::add, {sum, value});
  }

  /// Adds the terms to `sum`. Those that neighbouring elements are likely to share come first.
  ValueId add_terms(ValueId sum, std::vector<Term> terms, Scalar type) {
    std::ranges::stable_partition(terms, [&](const Term& term) {
      const Expr alone({term}, 0);
      return index::mentions(alone, [&](int symbol) { return !parameters_.contains(symbol); }) ||
             term.coefficient == 1;
    });
    for (const Term& term : terms) {
      ValueId product = as(emit(*term.factors.front()), type);
      for (const index::AtomRef& factor : std::span(term.factors).subspan(1))
        product = builder_.compute(Opcode::multiply, {product, as(emit(*factor), type)});
      sum = add(sum, with(Opcode::multiply, product, term.coefficient));
    }
    return sum;
  }

  /// Sums wrap, so any type that holds the result will do. What a loop does not change is summed first.
  ValueId emit(const Expr& expr, Scalar type) {
    if (type == Scalar::i64 && !expr.is_constant() && !expr.as_symbol() &&
        expr.range().within(index::kInt32Range))
      return as(emit(expr, Scalar::i32), type);
    const index::Split parts =
        index::split(expr.variable_part(), [&](int symbol) { return varying_.contains(symbol); });
    ValueId sum = kNoValue;
    for (const Expr* part : {&parts.rest, &parts.wanted}) {
      std::vector<Term> narrow, wide;
      for (const Term& term : part->terms()) {
        narrow.push_back(term);
        if (type == Scalar::i64 && Expr(narrow, 0).range().within(index::kInt32Range)) continue;
        narrow.pop_back();
        wide.push_back(term);
      }
      if (!narrow.empty()) sum = add(sum, as(add_terms(kNoValue, narrow, Scalar::i32), type));
      sum = add_terms(sum, wide, type);
      if (part == &parts.rest) sum = add(sum, number(expr.constant(), type));
    }
    return sum;
  }

  ValueId all_hold(const std::vector<Expr>& conditions, ValueId mask) {
    for (const Expr& condition : conditions) {
      // Comparing with the constant lets neighbouring elements share the rest.
      const bool negated = !condition.is_constant() && condition.terms().back().coefficient < 0;
      const Expr rest = negated ? -condition.variable_part() : condition.variable_part();
      const Scalar type = std::abs(condition.constant()) <= index::kInt32Range.high
                              ? integer_type_for(rest.range())
                              : Scalar::i64;
      const ValueId value = emit(rest, type),
                    bound = number(negated ? condition.constant() : -condition.constant(), type);
      const ValueId holds = builder_.add(
          {Opcode::less_equal, {negated ? value : bound, negated ? bound : value}}, {Scalar::boolean});
      mask = mask == kNoValue ? holds : builder_.compute(Opcode::bit_and, {mask, holds});
    }
    return mask;
  }

  Expr symbol_for(const Expr& expr, Scalar type) {
    return expr.is_constant() ? expr : function_.symbol(emit(expr, type));
  }

  Expr address_for(const Expr& address, Scalar type) {
    if (address.is_constant()) return address;
    const std::int64_t immediate = address.constant() % kImmediateLimit;
    return symbol_for(address - immediate, type) + immediate;
  }

  /// Whole periods of the swizzle are added after it, so that more accesses share its arithmetic.
  Expr swizzled(const Expr& address, int swizzle_bytes) {
    std::vector<Term> within;
    std::ranges::copy_if(address.terms(), std::back_inserter(within), [](const Term& term) {
      return term.coefficient % layout::kSwizzlePeriodBytes != 0;
    });
    const Expr low(within, address.constant() & (layout::kSwizzlePeriodBytes - 1));
    const ValueId plain = emit(low, Scalar::i32);
    const ValueId moved = builder_.compute(
        Opcode::bit_xor,
        {plain, with(Opcode::bit_and, with(Opcode::shift_right, plain, 3), swizzle_bytes - 16)});
    if (ir::uses_any({.indices = {low}}, varying_)) varying_.insert(moved);
    return address - low + function_.symbol(moved);
  }

  void expand(ir::Op& op) {
    if (op.code == Opcode::index || op.code == Opcode::test) {
      const Scalar type = function_.type(op.result()).element;
      const ValueId value = op.code == Opcode::index
                                ? emit(op.indices.front(), type == Scalar::u32 ? Scalar::i32 : type)
                                : all_hold(op.indices, number(1, type));
      op = {.code = Opcode::cast, .operands = {value}, .results = op.results, .location = op.location};
      return;
    }
    op.mask = all_hold(std::exchange(op.guards, {}), op.mask);
    if (auto* access = std::get_if<ir::Access>(&op.attribute)) {
      Expr& address = op.indices.front();
      if (access->swizzle_bytes != 0) address = swizzled(address, std::exchange(access->swizzle_bytes, 0));
      address = address_for(
          address, access->buffer == ir::kSharedMemory || access->window ? Scalar::i32 : Scalar::i64);
      for (Expr& other : std::span(op.indices).subspan(1)) other = address_for(other, Scalar::i32);
      return;
    }
    const auto* transfer = std::get_if<ir::Transfer>(&op.attribute);
    for (Expr& index : op.indices) {
      if (op.code == Opcode::loop) {
        index = symbol_for(index, function_.type(op.regions.front().arguments.front()).element);
      } else {
        index = address_for(index, transfer != nullptr && transfer->map < 0 && &index == &op.indices.back()
                                       ? Scalar::i64
                                       : Scalar::i32);
      }
    }
  }

  ir::Function& function_;
  ir::Builder builder_;
  ir::ValueSet parameters_;
  /// What changes from step to step of the innermost loop being expanded.
  ir::ValueSet varying_;
};

}  // namespace

void expand_indices(ir::Function& function) { Expander(function).expand(function.body); }

}  // namespace swell::passes
