#include "passes/simplify.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "index/condition.h"
#include "ir/evaluate.h"
#include "ir/mapping.h"
#include "passes/fold.h"
#include "passes/remove_dead_code.h"

namespace swell::passes {
namespace {

using ir::kNoValue;
using ir::Opcode;
using ir::ValueId;

/// All that decides a pure operation's value.
using Key = std::tuple<Opcode, Scalar, int, std::uint64_t, std::vector<ValueId>, std::vector<Expr>>;

Key key_of(const ir::Op& op, const ir::Type& type) {
  std::uint64_t number = 0;
  if (const auto* bits = std::get_if<ir::Bits>(&op.attribute)) number = bits->value;
  if (const auto* which = std::get_if<ir::Hardware>(&op.attribute))
    number = static_cast<std::uint64_t>(*which);
  return {op.code, type.element, type.width, number, op.operands, op.indices};
}

class Simplifier final : public Folder {
 public:
  explicit Simplifier(ir::Function& function) : function_(function), mapping_(function) {}

  /// Says whether another run may find more.
  bool run() {
    simplify_block(function_.body);
    return again_;
  }

  const ir::Function& function() const override { return function_; }

  const ir::Op* definition(ValueId value, Opcode code) const override {
    const auto found = definitions_.find(value);
    return found != definitions_.end() && found->second.code == code ? &found->second : nullptr;
  }

  ValueId emit(ir::Op op, const ir::Type& type) override {
    if (op.code == Opcode::test) op.indices = index::simplify_conditions(op.indices);
    if (const ValueId simpler = fold(*this, op, type); simpler != kNoValue) return simpler;
    const auto [entry, is_new] = available_.try_emplace(key_of(op, type));
    if (!is_new) return entry->second;
    scope_.push_back(entry);
    if (op.results.empty()) op.results = {function_.add_value(type)};
    op.location = location_;
    definitions_[op.result()] = op;
    ops_->push_back(std::move(op));
    return entry->second = ops_->back().result();
  }

 private:
  void replace(ValueId from, ValueId to) {
    const ir::Op* known = definition(to, Opcode::constant);
    const Scalar type = function_.type(to).element;
    if (from != to) mapping_.set(from, to);
    if (known != nullptr && !is_float(type))
      mapping_.set_symbol(from, ir::to_integer(type, known->get<ir::Bits>().value));
  }

  void simplify_block(ir::Block& block) {
    std::vector<ir::Op> old = std::exchange(block.ops, {});
    std::vector<ir::Op>* const outer = std::exchange(ops_, &block.ops);
    const std::size_t depth = scope_.size();
    for (ir::Op& op : old) simplify_op(op);
    for (; scope_.size() > depth; scope_.pop_back()) available_.erase(scope_.back());
    ops_ = outer;
  }

  /// Runs the region in the operation's place.
  void inline_region(const ir::Op& op, ir::Block& region) {
    for (ir::Op& inner : std::span(region.ops).first(region.ops.size() - 1)) simplify_op(inner);
    for (std::size_t i = 0; i < op.results.size(); ++i)
      replace(op.results[i], mapping_(region.ops.back().operands[i]));
  }

  void simplify_branch(ir::Op& op) {
    if (const ir::Op* known = definition(op.operands.front(), Opcode::constant))
      return inline_region(op, op.regions[known->get<ir::Bits>().value != 0 ? 0 : 1]);
    for (ir::Block& region : op.regions) simplify_block(region);
    for (std::size_t i = 0; i < op.results.size(); ++i) {
      const ValueId value = op.regions[0].ops.back().operands[i];
      if (value == op.regions[1].ops.back().operands[i]) replace(op.results[i], value);
    }
    ops_->push_back(std::move(op));
  }

  /// Finds the carried values that never change, and those that are always equal to another.
  void merge_carried(ir::Op& loop) {
    ir::Block& body = loop.regions.front();
    std::map<std::pair<ValueId, ValueId>, std::size_t> seen;
    ir::Mapping merged(function_);
    bool any = false;
    for (std::size_t i = 0; i < loop.results.size(); ++i) {
      const ValueId initial = loop.operands[i], argument = body.arguments[i + 1],
                    next = body.ops.back().operands[i];
      const std::size_t first = seen.try_emplace({initial, next}, i).first->second;
      const bool fixed = next == argument || next == initial;
      if (!fixed && first == i) continue;
      merged.set(argument, fixed ? initial : body.arguments[first + 1]);
      replace(loop.results[i], fixed ? initial : loop.results[first]);
      any = again_ = true;
    }
    if (any) merged.apply(body);
  }

  void simplify_loop(ir::Op& op) {
    ir::Block& body = op.regions.front();
    const index::Range length = (op.indices[1] - op.indices[0]).range();
    if (length.high <= 0) {
      for (std::size_t i = 0; i < op.results.size(); ++i) replace(op.results[i], op.operands[i]);
    } else if (length.low > 0 && length.high <= op.indices[2].range().low) {
      mapping_.set_symbol(body.arguments.front(), op.indices[0]);
      for (std::size_t i = 0; i < op.results.size(); ++i) replace(body.arguments[i + 1], op.operands[i]);
      inline_region(op, body);
    } else {
      simplify_block(body);
      merge_carried(op);
      ops_->push_back(std::move(op));
    }
  }

  void simplify_op(ir::Op& op) {
    mapping_.apply(op);
    location_ = op.location;
    if (op.code == Opcode::loop) return simplify_loop(op);
    if (op.code == Opcode::branch) return simplify_branch(op);
    if (ir::info(op.code).effect <= ir::OpcodeInfo::Effect::pure) {
      const ValueId result = op.result();
      return replace(result, emit(std::move(op), ir::Type(function_.type(result))));
    }
    if (const ir::Op* known = definition(op.mask, Opcode::constant)) {
      if (known->get<ir::Bits>().value == 0) op.guards = {-1};
      op.mask = kNoValue;
    }
    fold_operands(*this, op);
    op.guards = index::simplify_conditions(op.guards);
    // A copy that is off still writes zeros, and is counted.
    if (!index::never_holds(op.guards) || op.code == Opcode::direct_load)
      return ops_->push_back(std::move(op));
    for (const ValueId result : op.results)
      replace(result,
              emit({.code = Opcode::constant, .attribute = ir::Bits{}}, ir::Type(function_.type(result))));
  }

  ir::Function& function_;
  ir::Mapping mapping_;
  std::vector<ir::Op>* ops_ = nullptr;
  Location location_;
  std::unordered_map<ValueId, ir::Op> definitions_;
  std::map<Key, ValueId> available_;
  std::vector<std::map<Key, ValueId>::iterator> scope_;
  bool again_ = false;
};

}  // namespace

void simplify(ir::Function& function) {
  for (bool again = true; again;) {
    again = Simplifier(function).run();
    remove_dead_code(function);
  }
}

}  // namespace swell::passes
