#include "passes/linearize_addresses.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "ir/builder.h"
#include "ir/print.h"
#include "ir/walk.h"
#include "passes/staging.h"
#include "support/error.h"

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

/// What an address advances with: the counter, or a step ahead of it that goes no further than `limit`.
struct Progress {
  Expr step;

  std::optional<Expr> limit;
};

Progress progress_of(const Expr& address, const Expr& counter, const ir::ValueSet& inside) {
  for (const index::Term& term : address.terms()) {
    for (const index::AtomRef& atom : term.factors) {
      if (atom->kind != index::Atom::Kind::minimum) continue;
      for (const auto& [side, other] : {std::pair(atom->left, atom->right), {atom->right, atom->left}}) {
        if ((side - counter).is_constant() && !ir::uses_any({.indices = {other}}, inside))
          return {Expr(atom), other};
      }
    }
  }
  return {counter};
}

/// The sum of the terms that have `step` as a factor, without it.
Expr stride_of(const Expr& address, const Expr& step) {
  Expr stride;
  for (index::Term term : address.terms()) {
    const auto factor =
        std::ranges::find_if(term.factors, [&](const index::AtomRef& atom) { return Expr(atom) == step; });
    if (factor == term.factors.end()) continue;
    term.factors.erase(factor);
    stride = stride + (term.factors.empty() ? Expr(term.coefficient) : Expr({term}, 0));
  }
  return stride;
}

struct Offset {
  ir::ValueId value = ir::kNoValue;
  Progress progress;
};

void linearize(ir::Function& function, ir::Op& loop, ir::Builder& before) {
  ir::Block& body = loop.regions.front();
  const ir::ValueId counter = body.arguments.front();
  ir::ValueSet inside(body.arguments.begin(), body.arguments.end());
  ir::walk(body, [&](const ir::Op& op) {
    inside.insert(op.results.begin(), op.results.end());
    for (const ir::Block& region : op.regions)
      inside.insert(region.arguments.begin(), region.arguments.end());
  });
  std::map<std::tuple<Expr, Expr, Scalar>, Offset> offsets;
  ir::walk(body, [&](ir::Op& op) {
    Expr* address = global_address(op);
    if (address == nullptr || !index::mentions(*address, counter)) return;
    const Progress progress = progress_of(*address, function.symbol(counter), inside);
    const Expr stride = stride_of(*address, progress.step), travelled = progress.step * stride;
    const auto* access = std::get_if<ir::Access>(&op.attribute);
    const ir::Buffer& buffer =
        function.buffers[access != nullptr ? access->buffer : op.get<ir::Transfer>().buffer];
    if (index::mentions(*address - travelled, counter) || ir::uses_any({.indices = {stride}}, inside) ||
        (progress.limit && stride.range().low < 0)) {
      return function.note(
          op.location, fmt::format("{}'s address is not a start plus a stride for each step", buffer.name));
    }
    const int steps = loop.get<ir::Loop>().steps;
    const bool even = stride % steps == 0;
    function.note(op.location, fmt::format("{} advances {} bytes {}", buffer.name,
                                           ir::to_string(function, even ? stride / steps : stride),
                                           even ? "a step" : fmt::format("in {} steps", steps)));
    // With the same lanes on in every step, the offset stays inside the buffer.
    const bool narrow =
        buffer.max_span_bytes != 0 && !ir::uses_any({.guards = op.guards, .mask = op.mask}, inside);
    const Scalar type = narrow ? Scalar::i32 : ir::integer_type_for((travelled + stride).range());
    Offset& offset = offsets[{progress.step, stride, type}];
    if (offset.value == ir::kNoValue)
      offset = {function.add_value({type}, travelled.range(), stride.known_divisor()), progress};
    *address = *address - travelled + function.symbol(offset.value);
  });
  for (const auto& [key, offset] : offsets) {
    const auto& [step, stride, type] = key;
    ir::Op yield = std::move(body.ops.back());
    body.ops.pop_back();
    ir::Builder at_end(function, body.ops, loop.location);
    ir::ValueId next =
        at_end.compute(Opcode::add, {offset.value, before.index(loop.indices[2] * stride, type)});
    if (offset.progress.limit)
      next = at_end.compute(Opcode::minimum, {next, before.index(*offset.progress.limit * stride, type)});
    body.ops.push_back(std::move(yield));
    ir::add_carried(function, loop,
                    before.index(index::substitute(step, counter, loop.indices[0]) * stride, type),
                    offset.value, next);
  }
}

}  // namespace

void linearize_addresses(ir::Function& function) {
  ir::rewrite(function, [&](ir::Op& op, ir::Builder& builder) {
    if (is_pipelined(op)) linearize(function, op, builder);
    builder.add(std::move(op));
  });
}

}  // namespace swell::passes
