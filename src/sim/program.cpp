#include "sim/program.h"

#include <algorithm>
#include <unordered_map>

#include "support/error.h"

namespace swell::sim {
namespace {

/// Uses inside its regions count as the operation's own.
void for_each_use(const ir::Op& op, const std::function<void(int)>& visit) {
  for (const ir::ValueId operand : op.operands) visit(operand);
  for (const Expr& expr : op.indices) index::for_each_symbol(expr, visit);
  for (const Expr& expr : op.guards) index::for_each_symbol(expr, visit);
  if (op.mask != ir::kNoValue) visit(op.mask);
  for (const ir::Block& region : op.regions) {
    for (const ir::Op& inner : region.ops) for_each_use(inner, visit);
  }
}

/// For each operation, the block's own values that nothing needs after it.
std::vector<std::vector<ir::ValueId>> last_uses(const ir::Block& block) {
  std::unordered_map<ir::ValueId, std::size_t> last;
  for (const ir::ValueId argument : block.arguments) last[argument] = 0;
  for (std::size_t i = 0; i < block.ops.size(); ++i) {
    for_each_use(block.ops[i], [&](int value) {
      if (const auto own = last.find(value); own != last.end()) own->second = i;
    });
    for (const ir::ValueId result : block.ops[i].results) last[result] = i;
  }
  std::vector<std::vector<ir::ValueId>> ending(block.ops.size() + 1);
  for (const auto& [value, i] : last) ending[i].push_back(value);
  return ending;
}

void assign_slots(const ir::Block& block, Program& program, std::vector<int>& free_slots) {
  const auto assign = [&](ir::ValueId value) {
    if (free_slots.empty()) free_slots.push_back(program.slot_count++);
    program.slot_of[value] = free_slots.back();
    free_slots.pop_back();
  };
  const std::vector<std::vector<ir::ValueId>> ending = last_uses(block);
  for (const ir::ValueId argument : block.arguments) assign(argument);
  for (std::size_t i = 0; i < block.ops.size(); ++i) {
    const ir::Op& op = block.ops[i];
    for (const ir::Block& region : op.regions) assign_slots(region, program, free_slots);
    for (const ir::ValueId result : op.results) {
      assign(result);
      program.definition[result] = &op;
    }
    for (const ir::ValueId value : ending[i]) free_slots.push_back(program.slot_of[value]);
  }
}

}  // namespace

Program::Program(const ir::Function& code, const Launch& arguments)
    : function(code), launch(arguments), slot_of(code.values.size(), -1), definition(code.values.size()) {
  ensure(launch.buffers.size() == function.buffers.size() &&
             launch.parameters.size() == function.parameters.size(),
         "a launch does not match its function");
  for (const ArrayView& view : launch.buffers) {
    ensure(view.strides.size() == view.shape.size(), "a launch has a buffer without strides");
  }
  for (const ir::Parameter& parameter : function.parameters) slot_of[parameter.value] = slot_count++;
  std::vector<int> free_slots;
  assign_slots(function.body, *this, free_slots);
}

std::int64_t Program::evaluate(const Expr& expr) const {
  return index::evaluate(expr, [&](int symbol) {
    const auto parameter = std::ranges::find(function.parameters, symbol, &ir::Parameter::value);
    ensure(parameter != function.parameters.end(), "a size depends on more than parameters");
    return launch.parameters[parameter - function.parameters.begin()];
  });
}

std::string describe(const ir::Op& op) {
  const std::string_view name = ir::info(op.code).name;
  return op.location.line == 0 ? std::string(name) : fmt::format("{} at {}", name, to_string(op.location));
}

}  // namespace swell::sim
