#include "ir/function.h"

#include <algorithm>

#include "support/error.h"
#include "support/interrupts.h"
#include "support/limits.h"

namespace swell::ir {
namespace {

constexpr std::size_t kValuesBetweenLooks = 1024;

index::Range range_of(Scalar type) {
  if (type == Scalar::boolean) return {0, 1};
  const int bits = byte_size(type) * 8;
  if (is_float(type) || bits == 64) return {};
  const std::int64_t values = std::int64_t{1} << bits;
  return is_signed_integer(type) ? index::Range{-values / 2, values / 2 - 1} : index::Range{0, values - 1};
}

}  // namespace

bool Type::has_dim(int dim) const { return std::ranges::find(axes, dim, &Axis::dim) != axes.end(); }

std::int64_t Type::extent(int dim) const {
  const auto axis = std::ranges::find(axes, dim, &Axis::dim);
  ensure(axis != axes.end(), "a type lacks the dimension asked for");
  return axis->extent;
}

std::int64_t Type::elements() const {
  std::int64_t product = 1;
  for (const Axis& axis : axes) product *= axis.extent;
  return product;
}

Expr Buffer::span_bytes() const {
  Expr last;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) last = last + (shape[axis] - 1) * strides[axis];
  return index::max((last + 1) * byte_size(element), 0);
}

ValueId Function::add_value(Type type, index::Range range, std::int64_t multiple) {
  if (std::ssize(values) >= limits::kCompiledValues) {
    fail(
        "the kernel '{}' grows past {} values as it is compiled; use smaller tiles, more waves, less "
        "unrolling, or `repeat` for what is written out",
        name, limits::kCompiledValues);
  }
  if (values.size() % kValuesBetweenLooks == 0) heed_interrupts();
  const index::Range all = range_of(type.element);
  range = {std::clamp(range.low, all.low, all.high), std::clamp(range.high, all.low, all.high)};
  // A value that can never exist, such as the counter of an empty loop, may be said to be anything.
  range.high = std::max(range.low, range.high);
  values.push_back({std::move(type), range, multiple, {}});
  return static_cast<ValueId>(values.size() - 1);
}

Expr Function::symbol(ValueId value) const {
  return Expr::symbol(value, values[value].range, values[value].multiple);
}

Expr Function::address_of(int buffer) const {
  return symbol(std::ranges::find_if(parameters, [buffer](const Parameter& parameter) {
                  return parameter.kind == Parameter::Kind::address && parameter.subject == buffer;
                })->value);
}

bool Function::is_read_only(int buffer) const {
  return !buffers[buffer].written && std::ranges::none_of(arguments, &Argument::may_overlap);
}

void Function::note(const Location& location, const std::string& text) {
  const std::string line = location.line == 0 ? text : to_string(location) + ": " + text;
  if (std::ranges::find(notes, line) == notes.end()) notes.push_back(line);
}

}  // namespace swell::ir
