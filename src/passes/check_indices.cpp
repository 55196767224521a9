#include "passes/check_indices.h"

#include "index/condition.h"
#include "ir/walk.h"
#include "passes/journal.h"
#include "passes/remove_dead_code.h"

namespace swell::passes {
namespace {

using ir::Opcode;

/// Of each check. With more threads that fail it, the report is of one of the first to do so.
constexpr std::int64_t kKeptFindings = 1024;

/// Those of the accessed tile along which the check can differ.
std::vector<ir::Axis> axes_of_check(const ir::Function& function, const ir::Op& access, const Expr& index) {
  ir::Type used;
  ir::for_each_use(
      {.indices = {index}, .guards = access.guards, .mask = access.mask}, [&](ir::ValueId value) {
        used.axes.insert(used.axes.end(), function.type(value).axes.begin(), function.type(value).axes.end());
      });
  std::vector<ir::Axis> axes =
      function.type(access.code == Opcode::load ? access.result() : access.operands.back()).axes;
  std::erase_if(axes, [&](const ir::Axis& axis) { return !used.has_dim(axis.dim); });
  return axes;
}

void check_access(ir::Op& access, ir::Builder& builder) {
  ir::Function& function = builder.function();
  ir::Probe probe{.kind = ir::Probe::Kind::index,
                  .location = access.location,
                  .capacity = kKeptFindings,
                  .access = access.code,
                  .buffer = access.get<ir::Access>().buffer};
  const bool shared = probe.buffer == ir::kSharedMemory;
  probe.label = shared ? function.values[access.operands.front()].name : function.buffers[probe.buffer].name;
  for (const ir::Axis& axis : function.type(access.operands.front()).axes) probe.shape.push_back(axis.extent);
  for (probe.axis = 0; probe.axis < std::ssize(access.indices); ++probe.axis) {
    const Expr& index = access.indices[probe.axis];
    const Expr size = shared ? probe.shape[probe.axis] : function.buffers[probe.buffer].shape[probe.axis];
    const std::vector<Expr> open =
        index::simplify_conditions(std::array{index, size - 1 - index}, access.guards);
    if (open.empty()) continue;
    const std::vector<ir::Axis> axes = axes_of_check(function, access, index);
    const ir::ValueId value = builder.add({.code = Opcode::index, .indices = {index}}, {Scalar::i64, axes});
    const ir::ValueId outside = violates(builder, open, access.mask, axes);
    builder.add({Opcode::record, {value}, {}, ir::Bits{function.probes.size()}, access.guards, outside});
    function.probes.push_back(probe);
    access.guards.insert(access.guards.end(), open.begin(), open.end());
  }
}

}  // namespace

void check_indices(ir::Function& function) {
  function.checks_bounds = true;
  // `cpu` does not make a read that nothing uses.
  ir::Block live = function.body;
  remove_dead_code(function, live);
  const ir::Definitions used = ir::definitions(live);
  ir::rewrite(function, [&](ir::Op& op, ir::Builder& builder) {
    if (std::holds_alternative<ir::Access>(op.attribute) &&
        (op.results.empty() || used.contains(op.result())))
      check_access(op, builder);
    builder.add(std::move(op));
  });
}

}  // namespace swell::passes
