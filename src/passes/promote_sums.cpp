#include "passes/promote_sums.h"

#include <bit>

#include "ir/builder.h"
#include "ir/walk.h"
#include "support/sizes.h"

namespace swell::passes {
namespace {

using ir::Opcode;
using ir::ValueId;

constexpr std::int64_t kLongestShortSum = 128;

class Promoter {
 public:
  Promoter(ir::Function& function, const lang::Directives& schedule)
      : function_(function), schedule_(schedule) {}

  void note_if_zero(const ir::Op& op) {
    const bool is_zero = op.code == Opcode::constant ? op.get<ir::Bits>().value == 0
                         : op.code == Opcode::convert || op.code == Opcode::broadcast
                             ? zeros_.contains(op.operands.front())
                             : false;
    if (is_zero) zeros_.insert(op.result());
  }

  void promote(ir::Op op, ir::Builder& builder) {
    auto& product = op.get<ir::Product>();
    const ir::Dimension& summed = function_.dimensions[product.dim];
    const std::int64_t depth =
        summed.tile / lang::number_for(schedule_.waves, summed.name, 1) / product.pieces;
    // A piece is either one of a group that is summed together, or is cut into several.
    const std::int64_t together = std::max<std::int64_t>(1, kLongestShortSum / depth);
    const auto parts = static_cast<int>(ceil_div(depth, kLongestShortSum));
    const bool opens = product.piece % together == 0;
    const bool closes = (product.piece + 1) % together == 0 || product.piece + 1 == product.pieces;
    const ValueId result = op.result();
    const ir::Type type = function_.type(result);
    ValueId total = opens ? op.operands.back() : totals_.at(op.operands.back());
    product.pieces *= parts;
    product.piece *= parts;
    for (int part = 0; part < parts; ++part, ++product.piece) {
      const bool starts_sum = zeros_.contains(total);
      if (opens && !starts_sum) op.operands.back() = builder.constant(type, 0);
      const ValueId next = part + 1 == parts ? result : function_.add_value(type);
      op.results = {closes && !starts_sum ? function_.add_value(type) : next};
      builder.add(op);
      if (!closes) {
        totals_[next] = total;
      } else if (!starts_sum) {
        const ValueId one = builder.constant({Scalar::f32}, std::bit_cast<std::uint32_t>(1.0F));
        builder.add({.code = Opcode::multiply_add, .operands = {op.result(), one, total}, .results = {next}});
      }
      total = next;
    }
  }

 private:
  ir::Function& function_;
  const lang::Directives& schedule_;
  ir::ValueSet zeros_;
  /// For each short sum that the next piece continues: what it is to be added to.
  std::unordered_map<ValueId, ValueId> totals_;
};

}  // namespace

bool is_promoted(const ir::Op& product, const lang::Directives& schedule, const target::Target& target) {
  return target.matrices[product.get<ir::Product>().instruction].short_sums &&
         schedule.accumulate != Accumulate::fast;
}

void promote_sums(ir::Function& function, const lang::Directives& schedule, const target::Target& target) {
  Promoter promoter(function, schedule);
  ir::walk(function.body, [&](const ir::Op& op) { promoter.note_if_zero(op); });
  ir::rewrite(function, [&](ir::Op& op, ir::Builder& builder) {
    if (op.code == Opcode::mma && is_promoted(op, schedule, target))
      return promoter.promote(std::move(op), builder);
    builder.add(std::move(op));
  });
}

}  // namespace swell::passes
