#include "passes/pipeline_loops.h"

#include <algorithm>
#include <map>

#include "ir/builder.h"
#include "ir/mapping.h"
#include "ir/walk.h"
#include "passes/rings.h"
#include "passes/staging.h"
#include "support/error.h"

namespace swell::passes {
namespace {

using ir::Opcode;
using ir::ValueId;

/// Operations of a loop's body that run `ahead` steps early, with all of the body that they are computed
/// from.
class Advance {
 public:
  Advance(ir::Function& function, const ir::Op& loop, const std::vector<ir::Op>& roots,
          const std::string& name, const Location& directive)
      : function_(function), counter_(loop.regions.front().arguments.front()), end_(loop.indices[1]) {
    const ir::Block& body = loop.regions.front();
    ir::ValueSet used;
    for (const ir::Op& root : roots) ir::for_each_use(root, [&](ValueId value) { used.insert(value); });
    for (const std::size_t position : ir::backward_slice(body, used)) ops_.push_back(body.ops[position]);
    ops_.insert(ops_.end(), roots.begin(), roots.end());
    const ir::ValueSet carried(body.arguments.begin() + 1, body.arguments.end());
    for (const ir::Op& op : ops_) {
      const bool movable =
          op.code == Opcode::copy_in || (ir::is_repeatable(function, op) && op.code != Opcode::convert);
      if (movable && !ir::uses_any(op, carried)) continue;
      fail_at(directive,
              "{} cannot run ahead: it needs the {} at {}, which depends on earlier steps or on memory that "
              "changes; set ahead to 0",
              name, op.code == Opcode::copy_in ? "load" : ir::info(op.code).name, to_string(op.location));
    }
  }

  /// Appends the operations for `step`, and gives the last one's results. Past the end their
  /// indices mean nothing: loads are then off, and the caller must skip copies.
  std::vector<ValueId> emit(ir::Builder& builder, const Expr& step) const {
    ir::Mapping mapping(function_);
    mapping.set_symbol(counter_, step);
    std::vector<ValueId> results;
    for (const ir::Op& op : ops_) {
      ir::Op copy = mapping.clone(op);
      if (op.code == Opcode::load) copy.guards.push_back(end_ - 1 - step);
      results = copy.results;
      builder.add(std::move(copy));
    }
    return results;
  }

 private:
  ir::Function& function_;
  ValueId counter_;
  Expr end_;
  std::vector<ir::Op> ops_;
};

class Pipeliner {
 public:
  Pipeliner(ir::Function& function, const lang::Directives& schedule)
      : function_(function), schedule_(schedule), placements_(placements_of(function.body)) {}

  /// Rewrites the loop, and appends its prologue.
  void pipeline(ir::Op& loop, ir::Builder& before) {
    ir::Block& body = loop.regions.front();
    std::vector<ir::Op> early;
    ir::Builder at_top(function_, early, loop.location);
    advance_copies(loop, before, at_top);
    // From the end, so that a value takes along the reads that it is computed from before they are replaced.
    for (std::size_t position = body.ops.size(); position-- > 0;)
      advance_value(loop, position, before, at_top);
    body.ops.insert(body.ops.begin(), early.begin(), early.end());
  }

 private:
  void advance_copies(ir::Op& loop, ir::Builder& before, ir::Builder& at_top) {
    ir::Block& body = loop.regions.front();
    std::map<int, std::vector<ir::Op>> copies;
    std::erase_if(body.ops, [&](const ir::Op& op) {
      const int ring = ring_filled_by(op, placements_);
      if (ring < 0 || function_.rings[ring].by_producer || function_.rings[ring].slots == 1) return false;
      copies[ring].push_back(op);
      return true;
    });
    const Expr begin = loop.indices[0], end = loop.indices[1];
    for (const auto& [ring, roots] : copies) {
      const int ahead = function_.rings[ring].slots - 1;
      const int buffer = roots.front().get<ir::Copy>().buffer;
      const Advance advance(function_, loop, roots, function_.buffers[buffer].name,
                            staging_of(schedule_, function_, buffer)->location);
      const Expr first_end = index::min(begin + ahead, end);
      ir::Block first{{ir::add_counter(function_, begin, first_end)}, {}};
      ir::Builder in_prologue(function_, first.ops, loop.location);
      advance.emit(in_prologue, function_.symbol(first.arguments.front()));
      in_prologue.add({Opcode::yield});
      before.add({.code = Opcode::loop,
                  .indices = {begin, first_end, 1},
                  .attribute = ir::Loop{},
                  .regions = {first}});

      const Expr step = function_.symbol(body.arguments.front()) + ahead;
      std::vector<ir::Op> next;
      ir::Builder in_branch(function_, next, loop.location);
      advance.emit(in_branch, step);
      at_top.branch(at_top.test({end - 1 - step}), std::move(next));
    }
  }

  const lang::Directive<Staging>* directive_for(const ir::Op& op) const {
    if (op.results.size() != 1 || function_.type(op.result()).kind != ir::Type::Kind::tile) return nullptr;
    if (op.code == Opcode::broadcast) return staging_of(schedule_, function_.values[op.result()].name);
    const auto* stage = op.code == Opcode::load ? staging_of(schedule_, function_, op) : nullptr;
    return stage != nullptr && stage->value.into == Memory::registers ? stage : nullptr;
  }

  /// The loop carries a queue of the value for the coming steps.
  void advance_value(ir::Op& loop, std::size_t position, ir::Builder& before, ir::Builder& at_top) {
    ir::Block& body = loop.regions.front();
    const ir::Op op = body.ops[position];
    const auto* stage = directive_for(op);
    if (stage == nullptr || stage->value.ahead == 0) return;
    const std::string name = op.code == Opcode::load ? function_.buffers[op.get<ir::Access>().buffer].name
                                                     : function_.values[op.result()].name;
    const Advance advance(function_, loop, {op}, name, stage->location);
    ValueId next =
        advance.emit(at_top, function_.symbol(body.arguments.front()) + stage->value.ahead).front();
    for (int place = stage->value.ahead - 1; place >= 0; --place) {
      const ValueId argument = function_.add_value(function_.type(op.result()));
      ir::add_carried(function_, loop, advance.emit(before, loop.indices[0] + place).front(), argument, next);
      next = argument;
    }
    body.ops[position] = {.code = Opcode::convert,
                          .operands = {next},
                          .attribute = ir::Reduce{-1},
                          .results = op.results,
                          .location = op.location};
  }

  ir::Function& function_;
  const lang::Directives& schedule_;
  Placements placements_;
};

}  // namespace

void pipeline_loops(ir::Function& function, const lang::Directives& schedule) {
  Pipeliner pipeliner(function, schedule);
  ir::rewrite(function, [&](ir::Op& op, ir::Builder& builder) {
    if (op.code == Opcode::loop && !op.get<ir::Loop>().over_grid) pipeliner.pipeline(op, builder);
    builder.add(std::move(op));
  });
}

}  // namespace swell::passes
