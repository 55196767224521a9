#include "passes/check_split.h"

#include <algorithm>
#include <map>

#include "ir/walk.h"
#include "passes/journal.h"
#include "passes/linear_epilogue.h"
#include "support/error.h"

namespace swell::passes {
namespace {

using ir::Opcode;
using ir::ValueId;

[[noreturn]] void refuse(const lang::Directives& schedule, const std::string& reason) {
  const auto& [name, directive] = *schedule.split.begin();
  fail_at(directive.location, "the loop over {} cannot be split: {}", name, reason);
}

std::string describe(const ir::Function& function, const ir::Op& op) {
  return fmt::format("the {} at {}", authors_word(function, op), to_string(op.location));
}

/// Follows the values that are one of a loop's carried values plus terms that depend on none of them.
class SumChecker {
 public:
  SumChecker(const ir::Function& function, const lang::Directives& schedule)
      : function_(function), schedule_(schedule) {}

  void check_loop(const ir::Op& loop) {
    const ir::Block& body = loop.regions.front();
    for (int i = 0; i < std::ssize(loop.results); ++i) sums_[body.arguments[i + 1]] = i;
    follow(body);
    for (int i = 0; i < std::ssize(loop.results); ++i) {
      if (sum_of(body.ops.back().operands[i]) != i)
        refuse(schedule_, fmt::format("its value {} is replaced in each step, not added to", i));
      if (const Scalar type = function_.type(loop.results[i]).element; byte_size(type) != 4)
        refuse(schedule_, fmt::format("its value {} is {}; carry it as f32 or i32", i, to_string(type)));
    }
  }

 private:
  static constexpr int kNone = -1;

  int sum_of(ValueId value) const { return sums_.contains(value) ? sums_.at(value) : kNone; }

  void require(bool holds, const ir::Op& op) const {
    if (!holds) refuse(schedule_, describe(function_, op) + " does more with a carried value than add to it");
  }

  /// The operand that the result goes on from.
  ValueId continued(const ir::Op& op) const {
    switch (op.code) {
      case Opcode::mma:
      case Opcode::multiply_add: return op.operands.back();
      case Opcode::add: return op.operands[sums_.contains(op.operands[0]) ? 0 : 1];
      case Opcode::subtract:
      case Opcode::broadcast: return op.operands.front();
      default: return ir::kNoValue;
    }
  }

  void follow_regions(const ir::Op& op) {
    for (std::size_t i = 0; op.code == Opcode::loop && i < op.operands.size(); ++i) {
      if (sums_.contains(op.operands[i])) sums_[op.regions.front().arguments[i + 1]] = sum_of(op.operands[i]);
    }
    for (const ir::Block& region : op.regions) follow(region);
    for (std::size_t i = 0; i < op.results.size(); ++i) {
      const int sum = sum_of(op.regions.front().ops.back().operands[i]);
      require(
          sum == sum_of(op.code == Opcode::loop ? op.operands[i] : op.regions.back().ops.back().operands[i]),
          op);
      if (sum != kNone) sums_[op.results[i]] = sum;
    }
  }

  void follow(const ir::Block& block) {
    for (const ir::Op& op : block.ops) {
      if (op.code == Opcode::yield) continue;
      int uses = 0;
      const auto count = [&](ValueId used) { uses += sums_.contains(used) ? 1 : 0; };
      ir::for_each_use(op.code == Opcode::loop ? ir::Op{.indices = op.indices} : op, count);
      if (uses > 0) {
        require(uses == 1 && sums_.contains(continued(op)), op);
        sums_[op.result()] = sum_of(continued(op));
      }
      if (!op.regions.empty()) follow_regions(op);
    }
  }

  const ir::Function& function_;
  const lang::Directives& schedule_;
  std::map<ValueId, int> sums_;
};

/// A step may use a shared tensor of the author's if it writes its whole tile first, and nothing else does.
bool is_step_scratch(const ir::Function& function, const SplitLoop& found, ValueId array) {
  int uses = 0;
  for (const ir::Op& loop : std::span(found.block->ops).subspan(found.first, found.last + 1 - found.first)) {
    const ir::Block& body = loop.regions.front();
    const auto first = std::ranges::find_if(body.ops, [&](const ir::Op& op) { return ir::uses(op, array); });
    if (first == body.ops.end() || first->code != Opcode::store || first->mask != ir::kNoValue) return false;
    ir::walk(body, [&](const ir::Op& op) {
      const auto* access = std::get_if<ir::Access>(&op.attribute);
      uses += access != nullptr && access->own_position && op.operands.front() == array ? 1 : 0;
    });
  }
  return uses == ir::count_uses(function.body, array) &&
         ir::defined_by(ir::definitions(function.body), array, Opcode::allocate) != nullptr;
}

/// Every part runs what precedes the loop's end, and only one runs the rest of the loop's block.
void check_effects(const ir::Function& function, const SplitLoop& found, const lang::Directives& schedule) {
  std::unordered_set<const ir::Op*> inside, after;
  for (std::size_t position = found.first; position < found.block->ops.size(); ++position) {
    ir::walk(found.block->ops[position],
             [&](const ir::Op& op) { (position <= found.last ? inside : after).insert(&op); });
  }
  ir::walk(function.body, [&](const ir::Op& op) {
    const auto* access = std::get_if<ir::Access>(&op.attribute);
    const bool is_volatile = access != nullptr && access->is_volatile;
    if (after.contains(&op) ||
        (op.code != Opcode::copy_out && !is_volatile && (access == nullptr || op.code == Opcode::load)))
      return;
    if (access == nullptr || access->buffer != ir::kSharedMemory)
      refuse(schedule, describe(function, op) + " would happen in every part; move it after the loop");
    if (inside.contains(&op) && !is_step_scratch(function, found, op.operands.front()))
      refuse(schedule, describe(function, op) + " may hand something to a later step through shared memory");
  });
}

void collect_loops(ir::Block& block, int dim, bool may_split, std::vector<SplitLoop>& found) {
  for (std::size_t position = 0; position < block.ops.size(); ++position) {
    ir::Op& op = block.ops[position];
    if (op.code == Opcode::loop && op.get<ir::Loop>().dim == dim) {
      const auto* before =
          position == 0 ? nullptr : std::get_if<ir::Loop>(&block.ops[position - 1].attribute);
      if (before == nullptr || before->identity != op.get<ir::Loop>().identity)
        found.push_back({may_split ? &block : nullptr, position});
      found.back().last = position;
    }
    for (ir::Block& region : op.regions)
      collect_loops(region, dim, may_split && op.code == Opcode::branch && op.results.empty(), found);
  }
}

}  // namespace

SplitLoop find_split_loop(const ir::Function& function, ir::Block& body, const lang::Directives& schedule) {
  const auto dimension =
      std::ranges::find(function.dimensions, schedule.split.begin()->first, &ir::Dimension::name);
  std::vector<SplitLoop> found;
  collect_loops(body, static_cast<int>(dimension - function.dimensions.begin()), true, found);
  if (found.size() != 1) refuse(schedule, fmt::format("the kernel has {} such loops, not one", found.size()));
  if (found.front().block == nullptr)
    refuse(schedule, "it lies in another loop, or in a branch that gives values");
  return found.front();
}

std::optional<Expr> check_split(ir::Function& function, const lang::Directives& schedule) {
  if (schedule.split.empty()) return std::nullopt;
  const SplitLoop found = find_split_loop(function, function.body, schedule);
  for (std::size_t position = found.first; position <= found.last; ++position)
    SumChecker(function, schedule).check_loop(found.block->ops[position]);
  check_effects(function, found, schedule);
  if (schedule.reduction == Reduction::atomic) check_linear_epilogue(function, found, schedule);
  const Expr& steps = found.block->ops[found.last].indices[1];
  const bool varies = index::mentions(steps, [&](int symbol) {
    return std::ranges::find(function.parameters, symbol, &ir::Parameter::value) == function.parameters.end();
  });
  return varies ? std::nullopt : std::optional(steps);
}

}  // namespace swell::passes
