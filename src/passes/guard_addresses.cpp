#include "passes/guard_addresses.h"

#include <algorithm>

#include "index/condition.h"
#include "passes/journal.h"

namespace swell::passes {
namespace {

using ir::Opcode;

/// Of a copy, and of a row of `store_matrix`.
constexpr std::int64_t kChunkBytes = 16;

/// The bytes that one of an operation's indices points to.
struct Reach {
  std::size_t position = 0;
  int buffer = ir::kSharedMemory;
  std::int64_t bytes = 0;
  bool can_skip = false;
};

std::vector<Reach> reaches_of(const ir::Function& function, const ir::Op& op) {
  switch (op.code) {
    case Opcode::load:
    case Opcode::store:
    case Opcode::atomic_add: {
      const auto& access = op.get<ir::Access>();
      if (access.buffer == journal_of(function)) return {};
      const ir::Type& type = function.type(op.code == Opcode::load ? op.result() : op.operands.front());
      return {{0, access.buffer, std::int64_t{byte_size(type.element)} * type.width, !access.transposed}};
    }
    case Opcode::store_matrix: return {{.bytes = kChunkBytes}};
    case Opcode::direct_load:
      return {{.position = 1, .bytes = std::int64_t{op.get<ir::Access>().lane_bytes} * function.grid.lanes}};
    case Opcode::tensor_load:
    case Opcode::tensor_store: return {{.bytes = op.get<ir::Transfer>().bytes}};
    case Opcode::bulk_load: {
      const auto& transfer = op.get<ir::Transfer>();
      return {{.bytes = transfer.bytes}, {2, transfer.buffer, transfer.bytes}};
    }
    default: return {};
  }
}

/// One log serves all of a line's accesses of a kind.
std::int64_t log_for(ir::Function& function, const ir::Op& op, const Reach& reach) {
  const auto known = std::ranges::find_if(function.logs, [&](const ir::Log& log) {
    const ir::Probe& probe = function.probes[log.probe];
    return probe.kind == ir::Probe::Kind::address && probe.access == op.code &&
           probe.buffer == reach.buffer && probe.bytes == reach.bytes &&
           same_line(probe.location, op.location);
  });
  if (known != function.logs.end()) return known - function.logs.begin();
  function.probes.push_back(
      {.kind = ir::Probe::Kind::address,
       .label = reach.buffer == ir::kSharedMemory ? "" : function.buffers[reach.buffer].name,
       .location = op.location,
       .access = op.code,
       .buffer = reach.buffer,
       .bytes = reach.bytes});
  return add_log(function, {.probe = static_cast<int>(function.probes.size() - 1)});
}

void guard(ir::Op& op, const Reach& reach, ir::Builder& builder) {
  ir::Function& function = builder.function();
  const bool shared = reach.buffer == ir::kSharedMemory;
  const Expr base = shared ? 0 : function.address_of(reach.buffer);
  const Expr offset = op.indices[reach.position] - base;
  const Expr last =
      (shared ? function.grid.shared_bytes : function.buffers[reach.buffer].span_bytes()) - reach.bytes;
  const std::vector<Expr> open = index::simplify_conditions(std::array{offset, last - offset}, op.guards);
  if (open.empty()) return;
  const std::int64_t log = log_for(function, op, reach);
  builder.add({Opcode::store,
               {builder.index(offset * 2 + 1, Scalar::i64)},
               {journal_address(function, 2 * log)},
               ir::Access{.buffer = journal_of(function), .is_volatile = true},
               op.guards,
               violates(builder, open, op.mask)});
  if (reach.can_skip) {
    op.guards.insert(op.guards.end(), open.begin(), open.end());
    return;
  }
  const Scalar type = shared ? Scalar::i32 : Scalar::i64;
  const ir::ValueId moved =
      builder.add({Opcode::select, {builder.test(open), builder.index(offset, type), builder.index(0, type)}},
                  {type}, {0, last.range().high});
  op.indices[reach.position] = base + function.symbol(moved);
}

}  // namespace

void guard_addresses(ir::Function& function) {
  ir::rewrite(function, [&](ir::Op& op, ir::Builder& builder) {
    for (const Reach& reach : reaches_of(function, op)) guard(op, reach, builder);
    builder.add(std::move(op));
  });
}

}  // namespace swell::passes
