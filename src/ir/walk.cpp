#include "ir/walk.h"

#include <algorithm>
#include <utility>

namespace swell::ir {
namespace {

void spread_dependence(const Block& block, ValueSet& values) {
  for (const Op& op : block.ops) {
    const bool is_loop = op.code == Opcode::loop;
    const bool depends = is_loop ? uses_any({.indices = op.indices}, values) : uses_any(op, values);
    if (depends) values.insert(op.results.begin(), op.results.end());
    for (const Block& region : op.regions) {
      if (depends) values.insert(region.arguments.begin(), region.arguments.end());
      spread_dependence(region, values);
      for (std::size_t i = 0; i < op.results.size(); ++i) {
        if (!values.contains(region.ops.back().operands[i]) && !(is_loop && values.contains(op.operands[i])))
          continue;
        values.insert(op.results[i]);
        if (is_loop) values.insert(region.arguments[i + 1]);
      }
    }
  }
}

}  // namespace

void walk(Block& block, const std::function<void(Op&)>& visit) {
  for (Op& op : block.ops) {
    visit(op);
    for (Block& region : op.regions) walk(region, visit);
  }
}

void walk(const Op& op, const std::function<void(const Op&)>& visit) {
  visit(op);
  for (const Block& region : op.regions) walk(region, visit);
}

void walk(const Block& block, const std::function<void(const Op&)>& visit) {
  for (const Op& op : block.ops) walk(op, visit);
}

void for_each_block(Block& block, const std::function<void(Block&, Op*)>& visit, Op* parent) {
  for (Op& op : block.ops) {
    for (Block& region : op.regions) for_each_block(region, visit, &op);
  }
  visit(block, parent);
}

void for_each_use(const Op& op, const std::function<void(ValueId)>& visit) {
  for (const ValueId operand : op.operands) visit(operand);
  if (op.mask != kNoValue) visit(op.mask);
  for (const Expr& index : op.indices) index::for_each_symbol(index, visit);
  for (const Expr& guard : op.guards) index::for_each_symbol(guard, visit);
}

bool uses(const Op& op, ValueId value) {
  bool found = false;
  walk(op,
       [&](const Op& inner) { for_each_use(inner, [&](ValueId used) { found = found || used == value; }); });
  return found;
}

int count_uses(const Block& block, ValueId value) {
  int count = 0;
  walk(block, [&](const Op& op) { for_each_use(op, [&](ValueId used) { count += used == value ? 1 : 0; }); });
  return count;
}

bool contains(const Block& block, Opcode code) {
  bool found = false;
  walk(block, [&](const Op& op) { found = found || op.code == code; });
  return found;
}

int last_site(const Block& block) {
  int last = 0;
  walk(block, [&](const Op& op) {
    if (const auto* access = std::get_if<Access>(&op.attribute)) last = std::max(last, access->site);
  });
  return last;
}

Definitions definitions(const Block& block) {
  Definitions found;
  walk(block, [&](const Op& op) {
    for (const ValueId result : op.results) found[result] = &op;
  });
  return found;
}

const Op* defined_by(const Definitions& definitions, ValueId value, Opcode code) {
  const auto found = definitions.find(value);
  return found != definitions.end() && found->second->code == code ? found->second : nullptr;
}

ValueSet dependents(const Block& block, ValueSet sources) {
  for (std::size_t before = 0; before != sources.size();) {
    before = sources.size();
    spread_dependence(block, sources);
  }
  return sources;
}

bool uses_any(const Op& op, const ValueSet& values) {
  bool found = false;
  for_each_use(op, [&](ValueId used) { found = found || values.contains(used); });
  return found;
}

std::vector<std::size_t> backward_slice(const Block& block, ValueSet roots) {
  std::vector<std::size_t> slice;
  for (std::size_t position = block.ops.size(); position-- > 0;) {
    const Op& op = block.ops[position];
    if (std::ranges::none_of(op.results, [&](ValueId result) { return roots.contains(result); })) continue;
    slice.push_back(position);
    walk(op, [&](const Op& inner) { for_each_use(inner, [&](ValueId used) { roots.insert(used); }); });
  }
  std::ranges::reverse(slice);
  return slice;
}

bool is_repeatable(const Function& function, const Op& op) {
  if (op.code != Opcode::load) return info(op.code).effect <= OpcodeInfo::Effect::pure;
  const auto& access = op.get<Access>();
  return access.buffer != kSharedMemory && !access.is_volatile && function.is_read_only(access.buffer);
}

}  // namespace swell::ir
