#include "sim/cpu/product.h"

#include <Eigen/Core>
#include <algorithm>
#include <array>

#include "sim/arithmetic.h"

namespace swell::sim::cpu {
namespace {

/// One matrix of a batch. Unsigned integers wrap.
template <class Number>
void multiply(const Elements& left, const Elements& right, Elements& result, std::int64_t batch,
              const std::array<std::int64_t, 3>& sizes, std::int64_t count) {
  using Matrix = Eigen::Matrix<Number, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const auto [rows, columns, depth] = sizes;
  const Eigen::Map<const Matrix> x(left.words<Number>() + batch * rows * depth, rows, depth);
  const Eigen::Map<const Matrix> y(right.words<Number>() + batch * columns * depth, columns, depth);
  Eigen::Map<Matrix> z(result.words<Number>() + batch * rows * columns, rows, columns);
  if constexpr (std::is_integral_v<Number>) {
    z = x.leftCols(count).lazyProduct(y.leftCols(count).transpose());
  } else {
    z.noalias() = x.leftCols(count) * y.leftCols(count).transpose();
  }
}

Axes joined(Axes first, const Axes& second, const Axes& third) {
  first.insert(first.end(), second.begin(), second.end());
  first.insert(first.end(), third.begin(), third.end());
  return first;
}

std::int64_t volume(const Axes& axes) { return ir::Type{.axes = axes}.elements(); }

/// The poison among the first `count` elements of each row of `length`.
std::vector<Poison> poison_of_rows(const Elements& value, std::int64_t length, std::int64_t count) {
  std::vector<Poison> rows(value.size() / length);
  for (std::int64_t i = 0; i < value.size(); ++i) {
    if (i % length < count && value.poison(i)) rows[i / length] = spread(value.poison(i), f32);
  }
  return rows;
}

}  // namespace

Value sum_products(const Value& a, const Value& b, const ir::Axis& summed, std::int64_t count,
                   const Axes& order) {
  // The operand that gives the columns should have the result's last axis, or a transposition would follow.
  if (!order.empty() && a->has_dim(order.back().dim) && !b->has_dim(order.back().dim)) {
    return sum_products(b, a, summed, count, order);
  }
  Axes batch_axes, row_axes, column_axes;
  for (const ir::Axis& axis : order) {
    if (a->has_dim(axis.dim)) {
      (b->has_dim(axis.dim) ? batch_axes : row_axes).push_back(axis);
    } else if (b->has_dim(axis.dim)) {
      column_axes.push_back(axis);
    }
  }
  const Scalar type = is_float(a->type()) ? f32 : i32;
  const Value left = expand(cast(a, type), joined(batch_axes, row_axes, {summed}));
  const Value right = expand(cast(b, type), joined(batch_axes, column_axes, {summed}));
  auto result = std::make_shared<Elements>(type, joined(batch_axes, row_axes, column_axes));

  const std::int64_t rows = volume(row_axes), columns = volume(column_axes), depth = summed.extent;
  for (std::int64_t batch = 0; batch < volume(batch_axes); ++batch) {
    (type == f32 ? multiply<float> : multiply<std::uint32_t>)(*left, *right, *result, batch,
                                                              {rows, columns, depth}, count);
  }

  if (left->has_poison() || right->has_poison()) {
    const std::vector<Poison> by_row = poison_of_rows(*left, depth, count);
    const std::vector<Poison> by_column = poison_of_rows(*right, depth, count);
    for (std::int64_t i = 0; i < result->size(); ++i) {
      result->add_poison(i, by_row[i / columns]);
      result->add_poison(i, by_column[i / (rows * columns) * columns + i % columns]);
    }
  }
  return result;
}

}  // namespace swell::sim::cpu
