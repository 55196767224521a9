#include "backend/ptx/land_products.h"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "ir/walk.h"

namespace swell::backend::ptx {
namespace {

using ir::Opcode;
using ir::ValueId;

/// Where the values of a loop's step get their registers.
class Step {
 public:
  Step(const ir::Function& function, const ir::Block& body) : function_(function), body_(body) {
    for (const ValueId argument : body.arguments) positions_[argument] = -1;
    for (int position = 0; position < std::ssize(body.ops); ++position) {
      for (const ValueId result : body.ops[position].results) positions_[result] = position;
    }
  }

  /// Whether a product that is in flight at the step's end has an operand that is written before its wait.
  bool overwrites_an_operand() const {
    // For each group in flight. The one at the back is still open.
    std::deque<bool> overwritten = {false};
    int wait = -1;
    for (int position = 0; position < std::ssize(body_.ops); ++position) {
      const ir::Op& op = body_.ops[position];
      if (op.code == Opcode::wgmma) {
        for (const ValueId operand : std::span(op.operands).subspan(1))
          overwritten.back() = overwritten.back() || is_written_before(operand, wait);
      } else if (op.code == Opcode::wgmma_commit) {
        overwritten.push_back(false);
      } else if (op.code == Opcode::wait_products) {
        wait = position;
        while (std::ssize(overwritten) > op.get<ir::Pending>().groups + 1) overwritten.pop_front();
      }
    }
    return std::ranges::count(overwritten, true) > 0;
  }

 private:
  /// It looks through all that ptxas might see as a move.
  bool is_written_before(ValueId value, int wait) const {
    const auto found = positions_.find(value);
    if (found == positions_.end()) return false;
    const ir::Type& type = function_.type(value);
    // It takes a real instruction to make a word of narrower values.
    const bool has_words = type.width * byte_size(type.element) >= 4;
    if (found->second < 0) return has_words;
    const ir::Op& op = body_.ops[found->second];
    if (op.code == Opcode::constant) return false;
    if (has_words && (found->second < wait || !op.regions.empty())) return true;
    const auto is_early = [&](ValueId operand) { return is_written_before(operand, wait); };
    switch (op.code) {
      case Opcode::cast:
        if (is_float(type.element)) return false;
        [[fallthrough]];
      case Opcode::bitcast:
      case Opcode::pack:
      case Opcode::extract:
      case Opcode::select:
      case Opcode::bit_and:
      case Opcode::shift_left:
      case Opcode::shift_right: return std::ranges::any_of(op.operands, is_early);
      case Opcode::bit_or: return std::ranges::all_of(op.operands, is_early);
      default: return false;
    }
  }

  const ir::Function& function_;
  const ir::Block& body_;
  std::unordered_map<ValueId, int> positions_;
};

}  // namespace

void land_products(ir::Function& function) {
  ir::for_each_block(function.body, [&](ir::Block& block, const ir::Op* owner) {
    if (owner == nullptr || owner->code != Opcode::loop || !Step(function, block).overwrites_an_operand())
      return;
    block.ops.insert(
        block.ops.end() - 1,
        {.code = Opcode::wait_products, .attribute = ir::Pending{0}, .location = owner->location});
  });
}

}  // namespace swell::backend::ptx
