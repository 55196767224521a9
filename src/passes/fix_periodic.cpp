#include "passes/fix_periodic.h"

#include <algorithm>
#include <unordered_map>

#include "ir/evaluate.h"
#include "ir/walk.h"
#include "passes/simplify.h"

namespace swell::passes {
namespace {

using ir::Opcode;
using ir::ValueId;

/// Integers and booleans by their value.
using Known = std::unordered_map<ValueId, std::int64_t>;

std::optional<std::int64_t> value_of(const ir::Function& function, const ir::Op& op, const Known& known) {
  if (op.code != Opcode::constant && op.code != Opcode::index && op.code != Opcode::test &&
      op.code != Opcode::select)
    return std::nullopt;
  const ir::Type& type = function.type(op.result());
  bool is_known = type == ir::Type{Scalar::i32} || type == ir::Type{Scalar::boolean};
  ir::for_each_use(op, [&](ValueId used) { is_known = is_known && known.contains(used); });
  if (!is_known) return std::nullopt;
  const auto evaluated = [&](const Expr& expr) {
    return index::evaluate(expr, [&](int symbol) { return known.at(symbol); });
  };
  switch (op.code) {
    case Opcode::constant: return ir::to_integer(type.element, op.get<ir::Bits>().value);
    case Opcode::index: return static_cast<std::int32_t>(evaluated(op.indices.front()));
    case Opcode::test:
      return std::ranges::all_of(op.indices, [&](const Expr& expr) { return evaluated(expr) >= 0; });
    default: return known.at(op.operands[known.at(op.operands.front()) != 0 ? 1 : 2]);
  }
}

/// Assumes that every value which starts from a constant returns to it, and drops those that do not.
bool fix_loop(ir::Function& function, ir::Op& loop, const Known& constants) {
  ir::Block& body = loop.regions.front();
  std::vector<ValueId>& yielded = body.ops.back().operands;
  std::vector<std::size_t> periodic;
  for (std::size_t i = 0; i < loop.operands.size(); ++i) {
    if (constants.contains(loop.operands[i])) periodic.push_back(i);
  }
  for (bool dropped = true; dropped && !periodic.empty();) {
    Known known = constants;
    for (const std::size_t i : periodic) known[body.arguments[i + 1]] = constants.at(loop.operands[i]);
    for (const ir::Op& op : body.ops) {
      if (const std::optional<std::int64_t> value = value_of(function, op, known))
        known[op.result()] = *value;
    }
    dropped = std::erase_if(periodic, [&](std::size_t i) {
                return !known.contains(yielded[i]) || known.at(yielded[i]) != constants.at(loop.operands[i]);
              }) > 0;
  }
  for (const std::size_t i : periodic) yielded[i] = loop.operands[i];
  return !periodic.empty();
}

}  // namespace

void fix_periodic(ir::Function& function) {
  Known constants;
  bool changed = false;
  ir::walk(function.body, [&](ir::Op& op) {
    if (op.code == Opcode::loop) changed = fix_loop(function, op, constants) || changed;
    if (const std::optional<std::int64_t> value = value_of(function, op, constants))
      constants[op.result()] = *value;
  });
  if (changed) simplify(function);
}

}  // namespace swell::passes
