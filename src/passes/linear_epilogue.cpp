#include "passes/linear_epilogue.h"

#include <algorithm>
#include <set>

#include "ir/builder.h"
#include "ir/walk.h"
#include "passes/journal.h"
#include "support/error.h"

namespace swell::passes {
namespace {

using ir::Opcode;
using ir::ValueId;

ir::ValueSet computed_from_sums(const SplitLoop& loop) {
  const std::vector<ValueId>& sums = loop.block->ops[loop.last].results;
  return ir::dependents(*loop.block, {sums.begin(), sums.end()});
}

/// The operands that are terms of the result, from this one on.
std::optional<std::size_t> first_term(const ir::Op& op) {
  if (op.code == Opcode::select) return 1;
  if (op.code == Opcode::multiply_add) return 2;
  return op.code == Opcode::add || op.code == Opcode::subtract ? std::optional<std::size_t>(0) : std::nullopt;
}

bool is_linear(const ir::Function& function, const ir::Op& op, const ir::ValueSet& summed) {
  const auto has = [&](std::size_t operand) { return summed.contains(op.operands[operand]); };
  const auto is_real = [&](ValueId value) {
    return is_float(function.type(value).element) && byte_size(function.type(value).element) > 1;
  };
  if (ir::uses_any({.indices = op.indices, .guards = op.guards, .mask = op.mask}, summed)) return false;
  switch (op.code) {
    case Opcode::add:
    case Opcode::subtract:
    case Opcode::negate:
    case Opcode::broadcast: return true;
    case Opcode::select: return !has(0);
    case Opcode::multiply:
    case Opcode::multiply_add: return has(0) != has(1);
    case Opcode::divide: return !has(1) && is_real(op.result());
    case Opcode::cast: return is_real(op.operands.front()) && is_real(op.result());
    case Opcode::reduce: return op.get<ir::Reduce>().combine == Opcode::add;
    case Opcode::store: return op.get<ir::Access>().buffer != ir::kSharedMemory;
    default: return false;
  }
}

/// Whether the launch may zero the output: the kernel writes each of its elements once, and reads none.
bool is_only_filled(const ir::Function& function, int buffer, const ir::ValueSet& summed) {
  std::set<int> pieces;
  bool filled = std::ranges::none_of(function.arguments, &ir::Argument::may_overlap);
  ir::walk(function.body, [&](const ir::Op& op) {
    const auto* access = std::get_if<ir::Access>(&op.attribute);
    if (access == nullptr || access->buffer != buffer) return;
    filled = filled && op.code == Opcode::store && access->own_position && !access->is_volatile &&
             op.mask == ir::kNoValue && summed.contains(op.operands.back()) &&
             pieces.insert(access->piece).second;
  });
  return filled;
}

}  // namespace

void check_linear_epilogue(const ir::Function& function, const SplitLoop& loop,
                           const lang::Directives& schedule) {
  const ir::ValueSet summed = computed_from_sums(loop);
  const auto refuse = [&](const ir::Op& op, std::string_view problem) {
    fail_at(schedule.split.begin()->second.location,
            "the parts cannot be added atomically: the {} at {} {}; add them in order",
            authors_word(function, op), to_string(op.location), problem);
  };
  if (loop.block != &function.body) refuse(loop.block->ops[loop.first], "lies in a branch");
  for (const ir::Op& outer : std::span(function.body.ops).subspan(loop.last + 1)) {
    ir::walk(outer, [&](const ir::Op& op) {
      const auto* access = std::get_if<ir::Access>(&op.attribute);
      if (access != nullptr && access->buffer != ir::kSharedMemory &&
          !function.is_read_only(access->buffer) && !op.results.empty() &&
          ir::count_uses(function.body, op.result()) > 0) {
        refuse(op, "reads an output, which another part may have changed");
      }
      if (!ir::uses_any(op, summed)) return;
      if (&op != &outer || !is_linear(function, op, summed)) refuse(op, "is not linear in the sum");
      if (access != nullptr && !is_only_filled(function, access->buffer, summed))
        refuse(op, "is not the one access to its whole tensor, so that cannot be zeroed first");
    });
  }
}

void add_atomically(ir::Function& function, const SplitLoop& loop, const Expr& part) {
  const ir::ValueSet summed = computed_from_sums(loop);
  std::vector<ir::Op>& ops = loop.block->ops;
  std::vector<ir::Op> epilogue(ops.begin() + static_cast<std::ptrdiff_t>(loop.last) + 1, ops.end());
  ops.resize(loop.last + 1);
  ir::Builder builder(function, ops);
  const ValueId is_first = builder.test({-part});
  for (ir::Op& op : epilogue) {
    builder.set_location(op.location);
    if (!ir::uses_any(op, summed)) {
      ir::Block own{{}, {std::move(op)}};
      ir::walk(own, [&](ir::Op& inner) {
        const bool writes = inner.code == Opcode::store || inner.code == Opcode::atomic_add;
        if (writes && inner.get<ir::Access>().buffer != ir::kSharedMemory) inner.guards.push_back(-part);
      });
      op = std::move(own.ops.front());
    } else if (op.code == Opcode::store) {
      op.code = Opcode::atomic_add;
      op.results = {function.add_value(function.type(op.operands.back()))};
      function.buffers[op.get<ir::Access>().buffer].zeroed = true;
    } else {
      for (ValueId& term : std::span(op.operands).subspan(first_term(op).value_or(op.operands.size()))) {
        if (!summed.contains(term)) term = builder.or_zero(is_first, term);
      }
    }
    builder.add(std::move(op));
  }
}

}  // namespace swell::passes
