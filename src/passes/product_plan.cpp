#include "passes/product_plan.h"

#include <algorithm>
#include <array>
#include <utility>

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
    if (!function.type(product.result()).has_dim(axis.dim) || axis.extent == 1) continue;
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

/// Where both operands are in registers, they may take the terms of a sum in any order that they agree on. So
/// the lanes take turns at runs as short as those of `held`, and an earlier product's result need not move.
ir::Layout in_runs_of(const ir::Layout& held, int summed_dim, ir::Layout fragment) {
  const auto lanes_along = [](auto& digits, int dim) {
    return std::ranges::find_if(
        digits, [dim](const Digit& each) { return each.level == Level::lane && each.dim == dim; });
  };
  const auto theirs = lanes_along(held.digits, summed_dim);
  const auto own = lanes_along(fragment.digits, target::kDepth);
  if (theirs == held.digits.end() || theirs->count != own->count || own->stride % theirs->stride != 0)
    return fragment;
  const std::int64_t run = theirs->stride, runs = std::exchange(own->stride, run) / run;
  fragment.digits.front().count = run;
  fragment.digits.insert(fragment.digits.begin() + 1,
                         {Level::registers, runs, target::kDepth, run * theirs->count});
  return fragment;
}

std::optional<ProductPlan> try_plan(const ir::Function& function, const ir::Op& product, bool swapped,
                                    const ir::Layout& held, const lang::Directives& schedule,
                                    const target::Target& target) {
  const auto& attribute = product.get<ir::Product>();
  const target::MatrixInstruction& matrix = target.matrices[attribute.instruction];
  const ir::Axis row = free_axis(function, product, swapped ? 1 : 0),
                 column = free_axis(function, product, swapped ? 0 : 1);
  const ir::Axis depth{attribute.dim, function.dimensions[attribute.dim].tile};
  const auto waves_along = [&](int dim) {
    return lang::number_for(schedule.waves, function.dimensions[dim].name, 1);
  };
  const std::int64_t row_waves = schedule.waves.empty() ? function.grid.waves : waves_along(row.dim);
  const std::int64_t column_groups = waves_along(column.dim), depth_groups = waves_along(depth.dim);
  const std::int64_t row_groups = row_waves / target.group_waves;
  if (row_waves % target.group_waves != 0 || row.extent % (row_groups * matrix.rows) != 0 ||
      column.extent % (column_groups * matrix.column_unit) != 0 ||
      depth.extent % (depth_groups * matrix.depth) != 0) {
    return std::nullopt;
  }
  const std::int64_t rows = row.extent / row_groups, columns = column.extent / column_groups;
  const std::int64_t steps = depth.extent / depth_groups / matrix.depth;
  const Digit row_repeats{Level::registers, rows / matrix.rows, row.dim, matrix.rows};
  const Digit column_repeats{Level::registers, columns / matrix.column_unit, column.dim, matrix.column_unit};
  const auto extend = [&](const ir::Layout& fragment, const ir::Axis& summed, Digit first, Digit second) {
    if (fragment.empty()) return fragment;
    ir::Layout whole = on_dims(fragment, {row.dim, column.dim, summed.dim});
    const auto has = [&](int dim) { return first.dim == dim || second.dim == dim; };
    const std::vector<Digit> outer = {
        first,
        second,
        {Level::wave, row_groups, has(row.dim) ? row.dim : layout::kCopy, rows},
        {Level::wave, column_groups, has(column.dim) ? column.dim : layout::kCopy, columns},
        has(summed.dim) ? Digit{Level::wave, depth_groups, summed.dim, summed.extent / depth_groups}
                        : Digit{Level::wave, depth_groups, layout::kPartial, 1},
        {Level::wave, function.grid.waves / (row_waves * column_groups * depth_groups), layout::kCopy, 0}};
    whole.digits.insert(whole.digits.end(), outer.begin(), outer.end());
    return layout::normalize(std::move(whole));
  };
  ProductPlan plan{swapped, row.dim, column.dim, columns,
                   extend(matrix.accumulator, depth, column_repeats, row_repeats)};
  for (std::size_t i = 0; i + 1 < product.operands.size(); ++i) {
    const ir::Type& type = function.type(product.operands[swapped ? i ^ 1 : i]);
    const auto summed = std::ranges::find_if(
        type.axes, [&](const ir::Axis& axis) { return !function.type(product.result()).has_dim(axis.dim); });
    if (summed == type.axes.end()) {
      plan.operands.emplace_back();
      continue;
    }
    const target::MatrixOperand& operand = i < 2 ? *matrix.operand(type.element) : matrix.scales;
    const Digit depth_repeats{Level::registers, steps, summed->dim, summed->extent / depth_groups / steps};
    ir::Layout fragment = i % 2 == 0 ? operand.a : operand.b;
    if (!matrix.reads_shared && byte_size(type.element) == 2)
      fragment = in_runs_of(held, depth.dim, fragment);
    plan.operands.push_back(
        extend(fragment, *summed, depth_repeats, i % 2 == 0 ? row_repeats : column_repeats));
  }
  return plan;
}

}  // namespace

ProductPlan plan_product(const ir::Function& function, const ir::Op& product, bool prefer_swapped,
                         const ir::Layout& held, const lang::Directives& schedule,
                         const target::Target& target) {
  for (const bool swapped : {prefer_swapped, !prefer_swapped}) {
    if (std::optional<ProductPlan> plan = try_plan(function, product, swapped, held, schedule, target))
      return *plan;
  }
  const auto& attribute = product.get<ir::Product>();
  const target::MatrixInstruction& matrix = target.matrices[attribute.instruction];
  const std::array<ir::Axis, 2> free = {free_axis(function, product, 0), free_axis(function, product, 1)};
  const ir::Axis depth{attribute.dim, function.dimensions[attribute.dim].tile};
  const auto describe = [&](const ir::Axis& axis) {
    const std::string& name = function.dimensions[axis.dim].name;
    return fmt::format("{}: tile {}, waves {}", name, axis.extent, lang::number_for(schedule.waves, name, 1));
  };
  const std::string groups =
      target.group_waves > 1 ? fmt::format("{} waves and of ", target.group_waves) : "";
  fail_at(schedule.waves.empty() ? product.location : schedule.waves.begin()->second.location,
          "the mma at {} ({}; {}; {}) does not fit {}'s matrix instruction: one of the first two needs a "
          "multiple of {}{} elements for each wave, the other a multiple of {} for each wave, and the third "
          "of {}",
          to_string(product.location), describe(free[0]), describe(free[1]), describe(depth), target.name,
          groups, matrix.rows / target.group_waves, matrix.column_unit, matrix.depth);
}

}  // namespace swell::passes
