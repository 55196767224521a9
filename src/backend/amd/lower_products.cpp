// Products as `mfma`s.
#include <array>
#include <map>

#include "backend/amd/lower.h"

namespace swell::backend::amd {
namespace {

using ir::Opcode;
using ir::ValueId;
using layout::Level;
using passes::ThreadBuilder;

/// An operand's registers, which hold its fragments step by step for one block of rows or columns after
/// another.
class Fragments {
 public:
  Fragments(ThreadBuilder& builder, ValueId tile, std::int64_t elements, std::int64_t steps)
      : builder_(&builder), tile_(tile), elements_(elements), steps_(steps) {}

  ValueId at(std::int64_t block, std::int64_t step) {
    const ir::Type type = builder_->function().type(tile_);
    const std::int64_t first = type.is_scalar() ? 0 : (block * steps_ + step) * elements_;
    const auto [entry, is_new] = made_.try_emplace(first);
    if (is_new) {
      entry->second = elements_ == 1
                          ? builder_->add({Opcode::cast, {builder_->element(tile_, first)}}, {Scalar::u32})
                          : builder_->packed_words(tile_, first,
                                                   static_cast<int>(elements_ * byte_size(type.element) / 4));
    }
    return entry->second;
  }

 private:
  ThreadBuilder* builder_;
  ValueId tile_;
  std::int64_t elements_, steps_;
  std::map<std::int64_t, ValueId> made_;
};

}  // namespace

void lower_product(ThreadBuilder& builder, const ir::Op& op, const target::MatrixInstruction& matrix) {
  const ir::Function& function = builder.function();
  const auto& product = op.get<ir::Product>();
  const ir::Layout total = function.type(op.result()).layout;
  const ir::Mfma instruction{product.instruction,
                             {function.type(op.operands[0]).element, function.type(op.operands[1]).element}};
  const auto width = static_cast<int>(layout::count(matrix.accumulator, Level::registers));
  const std::int64_t groups = builder.coordinate(total, Level::wave, layout::kPartial).range().high + 1;
  const std::int64_t steps = function.dimensions[product.dim].tile / groups / matrix.depth * matrix.repeats;

  std::vector<Fragments> operands;
  for (std::size_t i = 0; i + 1 < op.operands.size(); ++i) {
    operands.emplace_back(
        builder, op.operands[i],
        i < 2 ? layout::count(matrix.operand(instruction.types[i])->a, Level::registers) / matrix.repeats : 1,
        steps);
  }
  std::vector<ValueId> sums;
  for (std::int64_t first = 0; first < layout::count(total, Level::registers); first += width)
    sums.push_back(builder.vector(op.operands.back(), first, width));
  for (std::int64_t step = steps * product.piece / product.pieces;
       step < steps * (product.piece + 1) / product.pieces; ++step) {
    for (std::int64_t part = 0; part < std::ssize(sums); ++part) {
      const std::array<std::int64_t, 2> blocks = {
          layout::coordinate(total, Level::registers, part * width, product.row_dim) / matrix.rows,
          layout::coordinate(total, Level::registers, part * width, product.column_dim) / matrix.column_unit};
      ir::Op mfma{Opcode::mfma, {sums[part]}, {}, instruction};
      for (std::size_t i = 0; i < operands.size(); ++i)
        mfma.operands.push_back(operands[i].at(blocks[i % 2], step));
      sums[part] = builder.add(std::move(mfma), ir::vector_of(function.type(op.result()).element, width));
    }
  }
  builder.define(op.result(), std::move(sums));
}

}  // namespace swell::backend::amd
