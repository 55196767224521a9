#include "passes/product_plan.h"

#include <algorithm>

#include "support/error.h"

namespace swell::passes {
namespace {

using layout::Digit;
using layout::Level;

/// The dimension that only `operand` shares with the accumulator. All its others must be one element long.
ir::Axis free_axis(const ir::Function& function, const ir::Op& product, std::size_t operand) {
  const ir::Type &own = function.type(product.operands[operand]),
                 &other = function.type(product.operands[1 - operand]);
  std::optional<ir::Axis> found;
  for (const ir::Axis& axis : own.axes) {
    if (axis.dim == product.get<ir::Product>().dim || axis.extent == 1) continue;
    if (found || other.has_dim(axis.dim)) {
      fail_at(product.location,
              "a matrix instruction has one dimension of rows and one of columns; give {} a tile of 1",
              function.dimensions[other.has_dim(axis.dim) ? axis.dim : found->dim].name);
    }
    found = axis;
  }
  if (!found) fail_at(product.location, "an operand of mma has a tile of one row; use a larger tile");
  return *found;
}

/// An instruction's own layout, on the kernel's dimensions.
ir::Layout on_dims(ir::Layout layout, const std::array<int, 3>& dims) {
  for (Digit& digit : layout.digits) {
    if (digit.dim >= 0) digit.dim = dims[digit.dim];
  }
  return layout;
}

std::optional<ProductPlan> try_plan(const ir::Function& function, ir::Axis row, ir::Axis column,
                                    ir::Axis depth, const lang::Directives& schedule,
                                    const target::MatrixInstruction& matrix) {
  const auto waves_along = [&](int dim) {
    return lang::number_for(schedule.waves, function.dimensions[dim].name, 1);
  };
  const std::int64_t row_waves = schedule.waves.empty() ? function.grid.waves : waves_along(row.dim);
  const std::int64_t column_groups = waves_along(column.dim), depth_groups = waves_along(depth.dim);
  const std::int64_t row_groups = row_waves / matrix.waves;
  if (row_waves % matrix.waves != 0 || row.extent % (row_groups * matrix.rows) != 0 ||
      column.extent % (column_groups * matrix.column_unit) != 0 ||
      depth.extent % (depth_groups * matrix.depth) != 0) {
    return std::nullopt;
  }
  const std::int64_t rows = row.extent / row_groups, columns = column.extent / column_groups;
  const std::int64_t steps = depth.extent / depth_groups;
  const Digit row_repeats{Level::registers, rows / matrix.rows, row.dim, matrix.rows};
  const Digit column_repeats{Level::registers, columns / matrix.column_unit, column.dim, matrix.column_unit};
  const Digit depth_repeats{Level::registers, steps / matrix.depth, depth.dim, matrix.depth};
  const auto extend = [&](const ir::Layout& fragment, Digit first, Digit second) {
    if (fragment.empty()) return fragment;
    ir::Layout whole = on_dims(fragment, {row.dim, column.dim, depth.dim});
    const auto has = [&](int dim) { return first.dim == dim || second.dim == dim; };
    const std::vector<Digit> outer = {
        first,
        second,
        {Level::wave, row_groups, has(row.dim) ? row.dim : layout::kCopy, rows},
        {Level::wave, column_groups, has(column.dim) ? column.dim : layout::kCopy, columns},
        has(depth.dim) ? Digit{Level::wave, depth_groups, depth.dim, steps}
                       : Digit{Level::wave, depth_groups, layout::kPartial, 1},
        {Level::wave, function.grid.waves / (row_waves * column_groups * depth_groups), layout::kCopy, 0}};
    whole.digits.insert(whole.digits.end(), outer.begin(), outer.end());
    return layout::normalize(std::move(whole));
  };
  return ProductPlan{.row_dim = row.dim,
                     .column_dim = column.dim,
                     .group_columns = columns,
                     .accumulator = extend(matrix.accumulator, column_repeats, row_repeats),
                     .operands = {extend(matrix.a, depth_repeats, row_repeats),
                                  extend(matrix.b, depth_repeats, column_repeats)}};
}

}  // namespace

ProductPlan plan_product(const ir::Function& function, const ir::Op& product, bool prefer_swapped,
                         const lang::Directives& schedule, const target::Target& target) {
  const target::MatrixInstruction& matrix = target.matrix;
  const ir::Type& first = function.type(product.operands.front());
  if (std::ranges::find(matrix.operand_types, first.element) == matrix.operand_types.end()) {
    fail_at(product.location, "{} has no matrix instruction for {}; cast the operands", target.name,
            to_string(first.element));
  }
  const std::array<ir::Axis, 2> free = {free_axis(function, product, 0), free_axis(function, product, 1)};
  const ir::Axis depth{product.get<ir::Product>().dim, first.extent(product.get<ir::Product>().dim)};
  for (const bool swapped : {prefer_swapped, !prefer_swapped}) {
    if (auto plan =
            try_plan(function, free[swapped ? 1 : 0], free[swapped ? 0 : 1], depth, schedule, matrix)) {
      plan->swapped = swapped;
      return *plan;
    }
  }
  const auto describe = [&](const ir::Axis& axis) {
    const std::string& name = function.dimensions[axis.dim].name;
    return fmt::format("{}: tile {}, waves {}", name, axis.extent, lang::number_for(schedule.waves, name, 1));
  };
  fail_at(
      schedule.waves.empty() ? product.location : schedule.waves.begin()->second.location,
      "the mma at {} ({}; {}; {}) does not fit {}'s matrix instruction: one of the first two needs a "
      "multiple of {} "
      "waves and of {} elements for each wave, the other a multiple of {} for each wave, and the third of {}",
      to_string(product.location), describe(free[0]), describe(free[1]), describe(depth), target.name,
      matrix.waves, matrix.rows / matrix.waves, matrix.column_unit, matrix.depth);
}

}  // namespace swell::passes
