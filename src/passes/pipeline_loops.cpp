#include "passes/pipeline_loops.h"

#include <algorithm>
#include <map>
#include <set>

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

/// Operations of a loop's body that run some steps early, with all of the body that they are computed from.
class Advance {
 public:
  Advance(ir::Function& function, const ir::Op& loop, const std::vector<ir::Op>& roots,
          const std::string& name, const Location& directive)
      : function_(&function), counter_(loop.regions.front().arguments.front()), end_(loop.indices[1]) {
    const ir::Block& body = loop.regions.front();
    ir::ValueSet used;
    for (const ir::Op& root : roots) ir::for_each_use(root, [&](ValueId value) { used.insert(value); });
    for (const std::size_t position : ir::backward_slice(body, used)) ops_.push_back(body.ops[position]);
    const std::size_t sources = ops_.size();
    ops_.insert(ops_.end(), roots.begin(), roots.end());
    const ir::ValueSet carried(body.arguments.begin() + 1, body.arguments.end());
    for (std::size_t i = 0; i < ops_.size(); ++i) {
      const ir::Op& op = ops_[i];
      const bool uses_ring =
          i >= sources && (op.code == Opcode::copy_in ||
                           (op.code == Opcode::load && op.get<ir::Access>().buffer == ir::kSharedMemory));
      if ((uses_ring || ir::is_repeatable(function, op)) && !ir::uses_any(op, carried)) continue;
      fail_at(directive,
              "{} cannot run ahead: it needs the {} at {}, which depends on earlier steps or on memory that "
              "changes; set ahead to 0",
              name, ir::info(op.code).name, to_string(op.location));
    }
  }

  /// For any step. Past the end they read nothing.
  ValueId emit_guarded(ir::Builder& builder, const Expr& step) const {
    return emit(builder, step, {end_ - 1 - step});
  }

  /// For a step that exists.
  ValueId emit_existing(ir::Builder& builder, const Expr& step) const { return emit(builder, step, {}); }

 private:
  /// Gives the last operation's result, if it has one.
  ValueId emit(ir::Builder& builder, const Expr& step, const std::vector<Expr>& guards) const {
    ir::Mapping mapping(*function_);
    mapping.set_symbol(counter_, step);
    for (const ir::Op& op : ops_) {
      ir::Op copy = mapping.clone(op);
      const bool is_global = op.code == Opcode::copy_in ||
                             (op.code == Opcode::load && op.get<ir::Access>().buffer != ir::kSharedMemory);
      if (is_global) copy.guards.insert(copy.guards.end(), guards.begin(), guards.end());
      builder.add(std::move(copy));
    }
    return ops_.back().results.empty() ? ir::kNoValue : mapping(ops_.back().result());
  }

  ir::Function* function_;
  ValueId counter_;
  Expr end_;
  std::vector<ir::Op> ops_;
};

/// Rewrites one loop, and appends its prologue.
class Pipeliner {
 public:
  Pipeliner(ir::Op& loop, ir::Builder& before, const lang::Directives& schedule, const Placements& placements)
      : function_(before.function()),
        loop_(loop),
        body_(loop.regions.front()),
        schedule_(schedule),
        placements_(placements),
        before_(before),
        at_top_(function_, early_, loop.location) {
    for (const ir::Op& op : body_.ops) {
      if (op.code == Opcode::drain) inner_rings_.insert(op.get<ir::RingUse>().ring);
    }
  }

  /// Gives the rings in which copies may be left over after the loop.
  std::vector<int> run(bool counted) {
    const std::vector<std::pair<int, Advance>> copies = take_copies();
    std::vector<int> left_over;
    if (counted) {
      advance_counted(copies);
      for (const auto& [ring, advance] : copies) left_over.push_back(ring);
    } else {
      for (const auto& [ring, advance] : copies) advance_signalled(advance, function_.rings[ring].ahead);
    }
    // From the end, so that a value takes along the reads that it is computed from before they are replaced.
    for (std::size_t position = body_.ops.size(); position-- > 0;) advance_value(position, counted);
    body_.ops.insert(body_.ops.begin(), early_.begin(), early_.end());
    return left_over;
  }

 private:
  Expr step_ahead(int steps) const { return function_.symbol(body_.arguments.front()) + steps; }

  /// Past the end it is the last step again, which needs no mask and keeps every count of copies the same.
  Expr clamped_step_ahead(int steps) {
    int& ahead = loop_.get<ir::Loop>().ahead;
    ahead = std::max(ahead, steps);
    return index::min(step_ahead(steps), last_step(loop_));
  }

  /// Removes the copies that run ahead from the body, and gives them by ring, in the order of their phases.
  std::vector<std::pair<int, Advance>> take_copies() {
    std::map<std::pair<int, int>, std::vector<ir::Op>> copies;
    std::erase_if(body_.ops, [&](const ir::Op& op) {
      const int ring = ring_filled_by(op, placements_);
      if (ring < 0 || function_.rings[ring].by_producer || function_.rings[ring].ahead == 0 ||
          inner_rings_.contains(ring))
        return false;
      copies[{function_.rings[ring].copy_phase, ring}].push_back(op);
      return true;
    });
    std::vector<std::pair<int, Advance>> advances;
    for (const auto& [key, roots] : copies) {
      const ir::Ring& ring = function_.rings[key.second];
      advances.emplace_back(key.second, Advance(function_, loop_, roots, ring.name, ring.location));
    }
    return advances;
  }

  void advance_counted(const std::vector<std::pair<int, Advance>>& copies) {
    int most = 0;
    for (const auto& [ring, advance] : copies) most = std::max(most, function_.rings[ring].ahead);
    // The prologue is what the steps before the first would have copied.
    for (int step = -most; step < 0; ++step) {
      for (const auto& [ring, advance] : copies) {
        if (step + function_.rings[ring].ahead >= 0)
          advance.emit_guarded(before_, step + function_.rings[ring].ahead);
      }
      before_.add({Opcode::phase});
    }
    for (const auto& [ring, advance] : copies)
      advance.emit_existing(at_top_, clamped_step_ahead(function_.rings[ring].ahead));
  }

  /// Each slot that is filled must be taken, so these copies stop at the end.
  void advance_signalled(const Advance& advance, int ahead) {
    const Expr end = loop_.indices[1], first_end = index::min(ahead, end);
    ir::Block first{{ir::add_counter(function_, 0, first_end)}, {}};
    ir::Builder in_prologue(function_, first.ops, loop_.location);
    advance.emit_existing(in_prologue, function_.symbol(first.arguments.front()));
    in_prologue.add({Opcode::yield});
    before_.add(
        {.code = Opcode::loop, .indices = {0, first_end, 1}, .attribute = ir::Loop{}, .regions = {first}});

    const Expr step = step_ahead(ahead);
    std::vector<ir::Op> next;
    ir::Builder in_branch(function_, next, loop_.location);
    advance.emit_existing(in_branch, step);
    at_top_.branch(at_top_.test({end - 1 - step}), std::move(next));
  }

  /// A value that runs ahead, and what to call it.
  struct Early {
    int ahead = 0;
    std::string name;
    Location directive;
  };

  Early early_of(const ir::Op& op) {
    const auto* access = op.code == Opcode::load ? &op.get<ir::Access>() : nullptr;
    if (access != nullptr && access->buffer == ir::kSharedMemory) {
      const int number = placements_.at(op.operands.front()).ring;
      if (number < 0 || function_.rings[number].read_ahead == 0 || inner_rings_.contains(number)) return {};
      if (taken_early_.insert(number).second)
        before_.add({.code = Opcode::take, .attribute = ir::RingUse{number}});
      return {function_.rings[number].read_ahead, function_.rings[number].name, schedule_.phases.location};
    }
    if (access == nullptr && op.code != Opcode::broadcast) return {};
    const std::string name = access != nullptr ? staged_name(function_, schedule_, access->buffer)
                                               : function_.values[op.result()].name;
    const auto* stage = staging_of(schedule_, name);
    if (stage == nullptr || (access != nullptr && stage->value.into != Memory::registers)) return {};
    return {stage->value.ahead, name, stage->location};
  }

  /// The loop carries a queue of the value for the coming steps.
  void advance_value(std::size_t position, bool counted) {
    const Early early = early_of(body_.ops[position]);
    if (early.ahead == 0) return;
    const ir::Op op = body_.ops[position];
    const Advance advance(function_, loop_, {op}, early.name, early.directive);
    ValueId next = counted ? advance.emit_existing(at_top_, clamped_step_ahead(early.ahead))
                           : advance.emit_guarded(at_top_, step_ahead(early.ahead));
    for (int step = early.ahead - 1; step >= 0; --step) {
      const ValueId argument = function_.add_value(function_.type(op.result()));
      ir::add_carried(function_, loop_, advance.emit_guarded(before_, step), argument, next);
      next = argument;
    }
    body_.ops[position] = {.code = Opcode::convert,
                           .operands = {next},
                           .attribute = ir::Reduce{-1},
                           .results = op.results,
                           .location = op.location};
  }

  ir::Function& function_;
  ir::Op& loop_;
  ir::Block& body_;
  const lang::Directives& schedule_;
  const Placements& placements_;
  std::vector<ir::Op> early_;
  ir::Builder& before_;
  ir::Builder at_top_;
  std::set<int> taken_early_;
  /// The rings of inner loops. What the body does with them is a prologue, and ahead already.
  std::set<int> inner_rings_;
};

}  // namespace

void pipeline_loops(ir::Function& function, const lang::Directives& schedule, const target::Target& target) {
  const Placements placements = placements_of(function.body);
  ir::rewrite(function, [&](ir::Op& op, ir::Builder& builder) {
    std::vector<int> left_over;
    if (is_pipelined(op))
      left_over = Pipeliner(op, builder, schedule, placements).run(target.copy_engine.is_counted());
    builder.add(std::move(op));
    for (const int ring : left_over) builder.add({.code = Opcode::drain, .attribute = ir::RingUse{ring}});
  });
}

}  // namespace swell::passes
