#include "sim/elements.h"

#include <algorithm>
#include <cstring>

#include "support/error.h"

namespace swell::sim {
namespace {

std::size_t word_bytes(const Elements& value) { return value.is_wide() ? 8 : 4; }

/// 0 if the value is the same all along the axis.
std::int64_t stride_along(const Elements& value, const ir::Axis& wanted) {
  std::int64_t stride = 1;
  for (auto axis = value.axes().rbegin(); axis != value.axes().rend(); ++axis) {
    if (axis->dim == wanted.dim) {
      ensure(axis->extent == wanted.extent, "two values differ in their extent along a dimension");
      return stride;
    }
    stride *= axis->extent;
  }
  return 0;
}

void ensure_within(const Elements& value, const Axes& axes) {
  for (const ir::Axis& axis : value.axes()) {
    ensure(std::ranges::find(axes, axis) != axes.end(), "an operand has an axis that its operation lacks");
  }
}

template <class Word>
void copy_rows(const Word* from, const Rows& rows, Word* to) {
  for (const std::int64_t start : rows.starts) {
    if (rows.step == 0) {
      std::fill_n(to, rows.length, from[start]);
    } else {
      for (std::int64_t i = 0; i < rows.length; ++i) to[i] = from[start + i * rows.step];
    }
    to += rows.length;
  }
}

}  // namespace

Elements::Elements(Scalar type, Axes axes)
    : type_(type), is_wide_(byte_size(type) == 8), axes_(std::move(axes)) {
  for (const ir::Axis& axis : axes_) size_ *= axis.extent;
  storage_.reset(::operator new(size_ * word_bytes(*this)));
}

bool Elements::has_dim(int dim) const { return std::ranges::find(axes_, dim, &ir::Axis::dim) != axes_.end(); }

Value scalar(Scalar type, std::uint64_t bits) {
  auto value = std::make_shared<Elements>(type, Axes{});
  value->set_bits(0, bits);
  return value;
}

Value integer(std::int64_t number) { return scalar(Scalar::i64, static_cast<std::uint64_t>(number)); }

Axes axes_among(const Axes& order, std::span<const Value> values) {
  for (const Value& value : values) ensure_within(*value, order);
  Axes axes;
  for (const ir::Axis& axis : order) {
    if (std::ranges::any_of(values, [&](const Value& value) { return value->has_dim(axis.dim); })) {
      axes.push_back(axis);
    }
  }
  return axes;
}

Rows rows_of(const Elements& value, const Axes& target) {
  ensure_within(value, target);
  Rows rows{.starts = {0}};
  if (target.empty()) return rows;
  rows.step = stride_along(value, target.back());
  rows.length = target.back().extent;
  for (auto axis = target.rbegin() + 1; axis != target.rend(); ++axis) {
    const std::int64_t stride = stride_along(value, *axis);
    const std::size_t inner = rows.starts.size();
    rows.starts.resize(inner * axis->extent);
    for (std::size_t i = inner; i < rows.starts.size(); ++i) rows.starts[i] = rows.starts[i - inner] + stride;
  }
  return rows;
}

Value expand(const Value& value, const Axes& target) {
  if (value->axes() == target) return value;
  const Rows rows = rows_of(*value, target);
  auto result = std::make_shared<Elements>(value->type(), target);
  if (value->is_wide()) {
    copy_rows(value->words<std::uint64_t>(), rows, result->words<std::uint64_t>());
  } else {
    copy_rows(value->words<std::uint32_t>(), rows, result->words<std::uint32_t>());
  }
  for (std::int64_t i = 0; value->has_poison() && i < result->size(); ++i) {
    result->add_poison(i, value->poison(rows.starts[i / rows.length] + i % rows.length * rows.step));
  }
  return result;
}

Value slice(const Elements& value, std::int64_t position) {
  auto result = std::make_shared<Elements>(value.type(), Axes(value.axes().begin() + 1, value.axes().end()));
  const std::int64_t first = position * result->size();
  std::memcpy(result->words<std::byte>(), value.words<std::byte>() + first * word_bytes(value),
              result->size() * word_bytes(value));
  for (std::int64_t i = 0; value.has_poison() && i < result->size(); ++i) {
    result->add_poison(i, value.poison(first + i));
  }
  return result;
}

}  // namespace swell::sim
