// Products as `wgmma`s, and stores of their fragments as `stmatrix`.
#include <algorithm>

#include "backend/ptx/lower.h"
#include "index/condition.h"
#include "support/sizes.h"

namespace swell::backend::ptx {
namespace {

using ir::Layout;
using ir::Opcode;
using ir::ValueId;
using layout::Level;
using passes::ThreadBuilder;

// PTX ISA, "Matrix Descriptor Format" and "Shared Memory Matrix Layout".
constexpr int kDescriptorUnitBytes = 16, kCoreRows = 8;
constexpr int kFragmentWords = 4, kFragmentElements = 8;

/// The elements along `dim` that one group of waves has in the accumulator.
std::int64_t group_extent(const ir::Type& accumulator, int dim) {
  std::int64_t extent = accumulator.extent(dim);
  for (const layout::Digit& digit : accumulator.layout.digits) {
    if (digit.level == Level::wave && digit.dim == dim) extent /= digit.count;
  }
  return extent;
}

ir::MatrixDescriptor describe(const ir::Type& array, int summed_dim) {
  const int panel_bytes = array.layout.swizzle_bytes;
  const bool transposed = array.axes.back().dim != summed_dim;
  const std::int64_t rows = array.elements() / array.axes.back().extent;
  return {transposed ? static_cast<int>(rows * panel_bytes) : kDescriptorUnitBytes, kCoreRows * panel_bytes,
          panel_bytes, transposed};
}

/// Where an operand starts in its array, in the descriptor's units.
Expr operand_start(ThreadBuilder& builder, ValueId array, const std::map<int, Expr>& coordinates) {
  std::vector<Expr> indices;
  for (const ir::Axis& axis : builder.function().type(array).axes)
    indices.push_back(coordinates.contains(axis.dim) ? coordinates.at(axis.dim) : 0);
  return builder.shared_address(array, indices) / kDescriptorUnitBytes;
}

/// One `stmatrix` for the eight registers from `first` on: four 8x8 matrices whose pairs lie along `across`.
std::optional<ir::Op> matrix_store(ThreadBuilder& builder, const ir::Op& store, const Layout& held,
                                   std::int64_t first, int across, int down) {
  const auto offset = [&](std::int64_t number, int dim) {
    return layout::coordinate(held, Level::registers, first + number, dim) -
           layout::coordinate(held, Level::registers, first, dim);
  };
  std::map<int, Expr> corner;
  for (const ir::Axis& axis : std::vector(builder.function().type(store.operands.back()).axes)) {
    const int dim = axis.dim;
    for (int number = 0; number < kFragmentElements; ++number) {
      const std::int64_t linear =
          (dim == across ? number % 2 : 0) + number / 2 % 2 * offset(2, dim) + number / 4 * offset(4, dim);
      if (offset(number, dim) != linear) return std::nullopt;
    }
    corner[dim] = builder.coordinate(held, Level::wave, dim) +
                  layout::coordinate(held, Level::registers, first, dim) +
                  builder.digit(Level::lane, 8, 2) * offset(2, dim) +
                  builder.digit(Level::lane, 16, 2) * offset(4, dim);
  }
  for (const bool transposed : {false, true}) {
    std::map<int, Expr> row = corner;
    row[transposed ? across : down] =
        row[transposed ? across : down] + builder.digit(Level::lane, 1, kCoreRows);
    if (const std::optional<Expr> address =
            builder.row_address(store, row, transposed ? down : across, kCoreRows)) {
      const int swizzle_bytes = builder.function().type(store.operands.front()).layout.swizzle_bytes;
      return ir::Op{Opcode::store_matrix,
                    {},
                    {*address},
                    ir::Access{.swizzle_bytes = swizzle_bytes, .transposed = transposed}};
    }
  }
  return std::nullopt;
}

}  // namespace

int instruction_columns(const ir::Function& function, const ir::Op& product,
                        const target::MatrixInstruction& matrix) {
  const std::int64_t columns =
      group_extent(function.type(product.result()), product.get<ir::Product>().column_dim);
  const ir::Type& operand = function.type(product.operands[1]);
  // Each instruction starts at a panel of a transposed operand.
  const bool transposed = operand.axes.back().dim != product.get<ir::Product>().dim;
  const int unit =
      transposed ? operand.layout.swizzle_bytes / byte_size(operand.element) : matrix.column_unit;
  int n = matrix.max_columns;
  // Above 32 columns, the integer instructions have only multiples of 16.
  while (columns % n != 0 || (operand.element == Scalar::i8 && n > 32 && n % 16 != 0)) n -= unit;
  return n;
}

void lower_product(ThreadBuilder& builder, const ir::Op& op, const target::MatrixInstruction& matrix) {
  const ir::Function& function = builder.function();
  const auto& product = op.get<ir::Product>();
  const ValueId a = op.operands[0], b = op.operands[1];
  const ir::Type total = function.type(op.result()), a_type = function.type(a);
  const bool a_in_registers = a_type.kind == ir::Type::Kind::tile;
  const int n = instruction_columns(function, op, matrix), width = n / 2;
  ir::Wgmma instruction{a_type.element, n,
                        a_in_registers ? ir::MatrixDescriptor() : describe(a_type, product.dim),
                        describe(function.type(b), product.dim), function.type(b).element};
  const ir::Dimension& columns = function.dimensions[product.column_dim];
  instruction.spans_share = function.balance && function.balance->dim == product.column_dim &&
                            n == columns.tile * columns.pieces && is_float(a_type.element) &&
                            !instruction.b.transposed;
  const int a_elements = 4 * kFragmentWords / byte_size(a_type.element);

  const Expr split = builder.coordinate(total.layout, Level::wave, layout::kPartial);
  const std::int64_t depth = a_type.extent(product.dim) / (split.range().high + 1),
                     steps = depth / matrix.depth;
  const Expr first_row =
      builder.coordinate(total.layout, Level::wave, product.row_dim) / matrix.rows * matrix.rows;
  const Expr first_column = builder.coordinate(total.layout, Level::wave, product.column_dim);

  std::vector<ValueId> sums;
  for (std::int64_t first = 0; first < layout::count(total.layout, Level::registers); first += width)
    sums.push_back(builder.vector(op.operands.back(), first, width));
  const std::int64_t end = std::min(steps * (product.piece + 1) / product.pieces,
                                    ceil_div(product.most_terms.value_or(depth), matrix.depth));
  for (std::int64_t step = steps * product.piece / product.pieces; step < end; ++step) {
    for (std::int64_t part = 0; part < std::ssize(sums); ++part) {
      const std::int64_t row =
          layout::coordinate(total.layout, Level::registers, part * width, product.row_dim);
      const std::int64_t column =
          layout::coordinate(total.layout, Level::registers, part * width, product.column_dim);
      const std::map<int, Expr> corner = {{product.row_dim, first_row + row},
                                          {product.column_dim, first_column + column},
                                          {product.dim, split * depth + step * matrix.depth}};
      ir::Op wgmma{Opcode::wgmma, {sums[part]}, {}, instruction};
      if (a_in_registers) {
        wgmma.operands.push_back(
            builder.packed_words(a, (row / matrix.rows * steps + step) * a_elements, kFragmentWords));
      } else {
        wgmma.indices.push_back(operand_start(builder, a, corner));
      }
      wgmma.indices.push_back(operand_start(builder, b, corner));
      sums[part] = builder.add(std::move(wgmma), ir::vector_of(total.element, width));
    }
  }
  builder.add({Opcode::wgmma_commit});
  builder.define(op.result(), std::move(sums));
}

bool lower_matrix_store(ThreadBuilder& builder, const ir::Op& op) {
  const ir::Type tile = builder.function().type(op.operands.back());
  const auto& access = op.get<ir::Access>();
  std::vector<layout::Digit> lanes;
  std::ranges::copy_if(tile.layout.digits, std::back_inserter(lanes),
                       [](const layout::Digit& digit) { return digit.level == Level::lane; });
  const std::int64_t registers = layout::count(tile.layout, Level::registers);
  const bool holds_fragments =
      lanes.size() == 2 && lanes[0].count == 4 && lanes[0].stride == 2 && lanes[1].stride == 1 &&
      lanes[0].dim != lanes[1].dim &&
      std::ranges::all_of(tile.layout.digits, [](const layout::Digit& digit) { return digit.dim >= 0; });
  if (access.buffer != ir::kSharedMemory || access.is_volatile || byte_size(tile.element) != 2 ||
      op.mask != ir::kNoValue || !holds_fragments || registers % kFragmentElements != 0) {
    return false;
  }
  std::vector<std::pair<std::int64_t, ir::Op>> stores;
  for (std::int64_t first = 0; first < registers; first += kFragmentElements) {
    int on = 0, off = 0;
    for (std::int64_t number = first; number < first + kFragmentElements; ++number) {
      const std::vector<Expr> guards = index::simplify_conditions(builder.at(op.guards, tile.layout, number));
      on += guards.empty() ? 1 : 0;
      off += index::never_holds(guards) ? 1 : 0;
    }
    if (off == kFragmentElements) continue;
    const auto store = on == kFragmentElements
                           ? matrix_store(builder, op, tile.layout, first, lanes[0].dim, lanes[1].dim)
                           : std::nullopt;
    if (!store) return false;
    stores.emplace_back(first, *store);
  }
  for (auto& [first, store] : stores) {
    store.operands = {builder.packed_words(op.operands.back(), first, kFragmentWords)};
    builder.add(std::move(store));
  }
  return true;
}

}  // namespace swell::backend::ptx
