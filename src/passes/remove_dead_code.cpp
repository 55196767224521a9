#include "passes/remove_dead_code.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "ir/walk.h"

namespace swell::passes {
namespace {

using ir::Opcode;

class Liveness {
 public:
  explicit Liveness(std::size_t values) : live_(values) {}

  /// Marks what the block needs, and says whether it does anything.
  bool mark(const ir::Block& block) {
    bool needed = false;
    for (const ir::Op& op : std::views::reverse(block.ops)) {
      if (op.code != Opcode::yield) needed = mark(op) || needed;
    }
    return needed;
  }

  bool take_changed() { return std::exchange(changed_, false); }

  void sweep(ir::Block& block) const {
    for (ir::Op& op : block.ops) {
      for (ir::Block& region : op.regions) sweep(region);
      if (!op.regions.empty()) drop_dead_results(op);
    }
    std::erase_if(block.ops, [&](const ir::Op& op) {
      const bool has_work =
          std::ranges::any_of(op.regions, [](const ir::Block& region) { return region.ops.size() > 1; });
      return op.code != Opcode::yield && !has_work && !is_needed(op);
    });
  }

 private:
  void use(ir::ValueId value) {
    changed_ = changed_ || !live_[value];
    live_[value] = true;
  }

  bool is_needed(const ir::Op& op) const {
    if (ir::info(op.code).effect == ir::OpcodeInfo::Effect::visible) return true;
    if (op.code == Opcode::load && op.get<ir::Access>().is_volatile) return true;
    return std::ranges::any_of(op.results, [&](ir::ValueId result) { return live_[result]; });
  }

  bool mark(const ir::Op& op) {
    const auto use_value = [this](ir::ValueId value) { use(value); };
    if (op.regions.empty()) {
      if (is_needed(op)) ir::for_each_use(op, use_value);
      return is_needed(op);
    }
    for (std::size_t i = 0; i < op.results.size(); ++i) {
      if (op.code == Opcode::loop && live_[op.regions.front().arguments[i + 1]]) use(op.results[i]);
      if (!live_[op.results[i]]) continue;
      if (op.code == Opcode::loop) use(op.operands[i]);
      for (const ir::Block& region : op.regions) use(region.ops.back().operands[i]);
    }
    bool needed = is_needed(op);
    for (const ir::Block& region : op.regions) needed = mark(region) || needed;
    if (!needed) return false;
    if (op.code == Opcode::branch) use(op.operands.front());
    if (op.code == Opcode::loop && op.get<ir::Loop>().is_conditional) use(op.results.front());
    for (const Expr& bound : op.indices) index::for_each_symbol(bound, use_value);
    return true;
  }

  void drop_dead_results(ir::Op& op) const {
    for (auto i = std::ssize(op.results); i-- > 0;) {
      if (live_[op.results[i]]) continue;
      const auto erase = [](std::vector<ir::ValueId>& values, std::ptrdiff_t at) {
        values.erase(values.begin() + at);
      };
      erase(op.results, i);
      for (ir::Block& region : op.regions) erase(region.ops.back().operands, i);
      if (op.code != Opcode::loop) continue;
      erase(op.operands, i);
      erase(op.regions.front().arguments, i + 1);
    }
  }

  std::vector<bool> live_;
  bool changed_ = false;
};

}  // namespace

void remove_dead_code(const ir::Function& function, ir::Block& block) {
  Liveness liveness(function.values.size());
  do {
    liveness.mark(block);
  } while (liveness.take_changed());
  liveness.sweep(block);
}

void remove_dead_code(ir::Function& function) { remove_dead_code(function, function.body); }

}  // namespace swell::passes
