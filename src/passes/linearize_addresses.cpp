#include "passes/linearize_addresses.h"

#include <map>

#include "ir/builder.h"
#include "ir/walk.h"

namespace swell::passes {
namespace {

using ir::Opcode;

/// The index that is a global address, if the operation has one.
Expr* global_address(ir::Op& op) {
  if (const auto* transfer = std::get_if<ir::Transfer>(&op.attribute))
    return transfer->map < 0 ? &op.indices.back() : nullptr;
  const auto* access = std::get_if<ir::Access>(&op.attribute);
  return access != nullptr && access->buffer != ir::kSharedMemory ? &op.indices.front() : nullptr;
}

void linearize(ir::Function& function, ir::Op& loop, ir::Builder& before) {
  ir::Block& body = loop.regions.front();
  const ir::ValueId counter = body.arguments.front();
  ir::ValueSet inside(body.arguments.begin(), body.arguments.end());
  ir::walk(body, [&](const ir::Op& op) {
    inside.insert(op.results.begin(), op.results.end());
    for (const ir::Block& region : op.regions)
      inside.insert(region.arguments.begin(), region.arguments.end());
  });
  std::map<Expr, ir::ValueId> offsets;
  ir::walk(body, [&](ir::Op& op) {
    Expr* address = global_address(op);
    const std::optional<Expr> stride =
        address == nullptr ? std::nullopt : index::stride_along(*address, counter);
    if (!stride || *stride == 0 || ir::uses_any({.indices = {*stride}}, inside)) return;
    const Expr travelled = function.symbol(counter) * *stride;
    const auto [entry, is_new] = offsets.try_emplace(*stride);
    if (is_new)
      entry->second = function.add_value({ir::integer_type_for(travelled.range())}, travelled.range(),
                                         stride->known_divisor());
    *address = *address - travelled + function.symbol(entry->second);
  });
  for (const auto& [stride, offset] : offsets) {
    const Scalar type = function.type(offset).element;
    ir::Op yield = std::move(body.ops.back());
    body.ops.pop_back();
    const ir::ValueId next =
        ir::Builder(function, body.ops, loop.location)
            .compute(Opcode::add, {offset, before.index(loop.indices[2] * stride, type)});
    body.ops.push_back(std::move(yield));
    ir::add_carried(function, loop, before.index(loop.indices[0] * stride, type), offset, next);
  }
}

}  // namespace

void linearize_addresses(ir::Function& function) {
  ir::rewrite(function, [&](ir::Op& op, ir::Builder& builder) {
    if (op.code == Opcode::loop && !op.get<ir::Loop>().over_grid) linearize(function, op, builder);
    builder.add(std::move(op));
  });
}

}  // namespace swell::passes
