#include "passes/cut_products.h"

#include <algorithm>
#include <map>

#include "ir/builder.h"
#include "ir/mapping.h"
#include "ir/walk.h"
#include "support/error.h"

namespace swell::passes {
namespace {

using ir::Opcode;

bool cuts_reads(const lang::Directives& schedule, const std::string& dim) {
  const auto names_dim = [&](const DimValue& piece) { return piece.dim.name() == dim; };
  return std::ranges::any_of(schedule.phases.value, [&](const std::vector<Work>& phase) {
    return std::ranges::any_of(phase, [&](const Work& work) {
      return work.kind == Work::Kind::read && std::ranges::any_of(work.piece, names_dim);
    });
  });
}

/// Gives each piece of a block's products reads of its own, which phases can then part. Of the registers that
/// such a read fills, only those of its piece stay alive.
class ReadCutter {
 public:
  ReadCutter(ir::Function& function, const ir::Block& block)
      : function_(function), definitions_(ir::definitions(block)) {}

  ir::ValueId for_piece(ir::Builder& builder, ir::ValueId value, int piece) {
    ir::Mapping& mapping = mappings_.try_emplace(piece, function_).first->second;
    const auto found = definitions_.find(value);
    if (mapping(value) != value || found == definitions_.end() || function_.type(value).axes.empty())
      return mapping(value);
    const ir::Op& op = *found->second;
    if (!ir::is_repeatable(function_, op) &&
        !(op.code == Opcode::load && op.get<ir::Access>().staged_from >= 0))
      return value;
    ir::for_each_use(op, [&](ir::ValueId used) { for_piece(builder, used, piece); });
    ir::Op copy = mapping.clone(op);
    if (copy.code == Opcode::load) copy.get<ir::Access>().cut = piece;
    builder.add(std::move(copy));
    return mapping(value);
  }

 private:
  ir::Function& function_;
  ir::Definitions definitions_;
  std::map<int, ir::Mapping> mappings_;
};

void cut_block(ir::Function& function, ir::Block& block, const lang::Directives& schedule,
               const target::Target& target) {
  const ir::Block original{{}, std::exchange(block.ops, {})};
  ReadCutter reads(function, original);
  for (ir::Op op : original.ops) {
    ir::Builder builder(function, block.ops, op.location);
    const ir::Dimension* summed =
        op.code == Opcode::mma ? &function.dimensions[op.get<ir::Product>().dim] : nullptr;
    if (summed == nullptr || !schedule.cut.contains(summed->name)) {
      builder.add(std::move(op));
      continue;
    }
    const auto& [pieces, location] = schedule.cut.at(summed->name);
    const std::int64_t share = summed->tile / lang::number_for(schedule.waves, summed->name, 1);
    auto& product = op.get<ir::Product>();
    const int depth = target.matrices[product.instruction].depth;
    if (share % (pieces * depth) != 0) {
      fail_at(location, "a wave sums {} elements of {} in a step, which is not {} pieces of a multiple of {}",
              share, summed->name, pieces, depth);
    }
    for (product.pieces = static_cast<int>(pieces); product.piece < pieces; ++product.piece) {
      ir::Op piece = op;
      // Scales stay whole, since a word of them spans several pieces.
      for (ir::ValueId& operand : std::span(piece.operands).first(cuts_reads(schedule, summed->name) ? 2 : 0))
        operand = reads.for_piece(builder, operand, product.piece);
      if (product.piece + 1 < pieces)
        piece.results = {op.operands.back() = function.add_value(function.type(op.result()))};
      builder.add(std::move(piece));
    }
  }
}

}  // namespace

void cut_products(ir::Function& function, const lang::Directives& schedule, const target::Target& target) {
  if (schedule.cut.empty()) return;
  ir::for_each_block(function.body,
                     [&](ir::Block& block, ir::Op*) { cut_block(function, block, schedule, target); });
}

}  // namespace swell::passes
