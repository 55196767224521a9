#include "passes/place_code.h"

#include <algorithm>
#include <utility>

#include "ir/builder.h"
#include "ir/walk.h"

namespace swell::passes {
namespace {

bool is_pure(const ir::Op& op) { return ir::info(op.code).effect <= ir::OpcodeInfo::Effect::pure; }

void hoist_invariants(ir::Block& block, ir::ValueSet& varying, ir::Builder& before) {
  for (ir::Op& op : std::exchange(block.ops, {})) {
    if (is_pure(op) && !ir::uses_any(op, varying)) {
      before.add(std::move(op));
      continue;
    }
    for (ir::Block& region : op.regions) hoist_invariants(region, varying, before);
    varying.insert(op.results.begin(), op.results.end());
    block.ops.push_back(std::move(op));
  }
}

/// Puts each pure operation just before the first other operation that needs it, and keeps their order.
void sink(ir::Block& block) {
  std::unordered_map<ir::ValueId, std::size_t> first_need;
  std::vector<std::pair<std::size_t, std::size_t>> order;
  for (std::size_t position = block.ops.size(); position-- > 0;) {
    const ir::Op& op = block.ops[position];
    const std::size_t place =
        is_pure(op) ? first_need.try_emplace(op.result(), position).first->second : position;
    order.emplace_back(place, position);
    ir::walk(op, [&](const ir::Op& inner) {
      ir::for_each_use(inner, [&](ir::ValueId used) {
        std::size_t& need = first_need.try_emplace(used, place).first->second;
        need = std::min(need, place);
      });
    });
  }
  std::ranges::sort(order);
  std::vector<ir::Op> old = std::exchange(block.ops, {});
  for (const auto& [place, position] : order) block.ops.push_back(std::move(old[position]));
}

}  // namespace

void place_code(ir::Function& function) {
  ir::rewrite(function, [](ir::Op& op, ir::Builder& builder) {
    if (op.code == ir::Opcode::loop && !op.get<ir::Loop>().over_grid &&
        !ir::contains(op.regions.front(), ir::Opcode::loop)) {
      ir::Block& body = op.regions.front();
      ir::ValueSet varying(body.arguments.begin(), body.arguments.end());
      hoist_invariants(body, varying, builder);
    }
    builder.add(std::move(op));
  });
  ir::for_each_block(function.body, [](ir::Block& block, ir::Op*) { sink(block); });
}

}  // namespace swell::passes
