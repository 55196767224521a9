// The operations of swell/tile.h that work element by element.
#include <algorithm>
#include <numbers>

#include "lang/narrow.h"
#include "lang/operand.h"
#include "support/error.h"
#include "swell/tile.h"

namespace swell {
namespace {

using ir::Opcode;
using lang::materialize;
using lang::Trace;
using Types = std::initializer_list<Scalar>;

constexpr Types kIntegers = {i32, u32, i64};
constexpr Types kNumbers = {i32, u32, i64, f16, bf16, f32};
constexpr Types kBits = {i32, u32, i64, Scalar::boolean};
constexpr Types kStorable = {
    Scalar::boolean, u8, Scalar::i8, u16, Scalar::i16, i32, u32, i64, f16, bf16, f32};

void check_type(Opcode code, Scalar type, Types allowed, const Location& location) {
  if (std::ranges::find(allowed, type) != allowed.end()) return;
  std::string names;
  for (const Scalar each : allowed) names += fmt::format("{}{}", names.empty() ? "" : ", ", to_string(each));
  fail_at(location, "{} does not take {}; cast to one of {}", ir::info(code).name, to_string(type), names);
}

Scalar common_type(const Operand& a, const Operand& b) {
  for (const Operand* operand : {&a, &b}) {
    if (const Tile* tile = std::get_if<Tile>(&Internal::content(*operand))) return tile->type();
  }
  const bool real = std::holds_alternative<double>(Internal::content(a)) ||
                    std::holds_alternative<double>(Internal::content(b));
  return real ? f32 : i32;
}

Tile apply(Trace& trace, Opcode code, std::vector<ir::ValueId> operands, Scalar element,
           const Location& location) {
  return Internal::tile(
      trace, lang::add_elementwise(
                 trace, {.code = code, .operands = std::move(operands), .location = location}, element));
}

Tile binary(Opcode code, const Operand& a, const Operand& b, Types allowed, bool compares = false) {
  const Location& location = Internal::location(a);
  Trace& trace = Trace::current(location);
  const Scalar type = common_type(a, b);
  check_type(code, type, allowed, location);
  return apply(trace, code, {materialize(trace, a, type), materialize(trace, b, type)},
               compares ? Scalar::boolean : type, location);
}

Tile unary(Opcode code, const Operand& a, Types allowed) {
  const Location& location = Internal::location(a);
  Trace& trace = Trace::current(location);
  const ir::ValueId value = materialize(trace, a);
  check_type(code, trace.type(value).element, allowed, location);
  return apply(trace, code, {value}, trace.type(value).element, location);
}

std::optional<Index> as_index(const Operand& operand) {
  if (const Index* index = std::get_if<Index>(&Internal::content(operand))) return *index;
  if (const auto* integer = std::get_if<std::int64_t>(&Internal::content(operand))) return Index(*integer);
  return std::nullopt;
}

Tile compare(Opcode code, const Operand& a, const Operand& b) {
  const std::optional<Index> left = as_index(a), right = as_index(b);
  if (!left || !right) return binary(code, a, b, kNumbers, true);
  if (code == Opcode::not_equal) return !Operand(compare(Opcode::equal, a, b), Internal::location(a));
  const Location& location = Internal::location(a);
  Trace& trace = Trace::current(location);
  const Expr gap = Internal::expr(trace, *right - *left, location);
  ir::Op test{.code = Opcode::test, .indices = {code == Opcode::less ? gap - 1 : gap}, .location = location};
  if (code == Opcode::equal) test.indices.push_back(-gap);
  return Internal::tile(trace, lang::add_elementwise(trace, std::move(test), Scalar::boolean));
}

/// A tile as an operand that keeps the line of the one that it was made from.
Operand from(const Operand& source, const Tile& tile) { return {tile, Internal::location(source)}; }

}  // namespace

Tile full(Scalar type, const std::vector<Dim>& dims, const Operand& value) {
  const Location& location = Internal::location(value);
  Trace& trace = Trace::current(location);
  check_type(Opcode::constant, type, kStorable, location);
  return broadcast(from(value, Internal::tile(trace, materialize(trace, value, type))), dims);
}

Tile zeros(Scalar type, const std::vector<Dim>& dims, Location location) {
  return full(type, dims, {0, location});
}

Tile operator+(const Operand& a, const Operand& b) { return binary(Opcode::add, a, b, kNumbers); }
Tile operator-(const Operand& a, const Operand& b) { return binary(Opcode::subtract, a, b, kNumbers); }
Tile operator*(const Operand& a, const Operand& b) { return binary(Opcode::multiply, a, b, kNumbers); }
Tile operator/(const Operand& a, const Operand& b) { return binary(Opcode::divide, a, b, kNumbers); }
Tile operator%(const Operand& a, const Operand& b) { return binary(Opcode::remainder, a, b, kIntegers); }
Tile operator-(const Operand& a) { return unary(Opcode::negate, a, kNumbers); }
Tile abs(const Operand& a) { return unary(Opcode::absolute, a, kNumbers); }
Tile minimum(const Operand& a, const Operand& b) { return binary(Opcode::minimum, a, b, kNumbers); }
Tile maximum(const Operand& a, const Operand& b) { return binary(Opcode::maximum, a, b, kNumbers); }

Tile operator&(const Operand& a, const Operand& b) { return binary(Opcode::bit_and, a, b, kBits); }
Tile operator|(const Operand& a, const Operand& b) { return binary(Opcode::bit_or, a, b, kBits); }
Tile operator^(const Operand& a, const Operand& b) { return binary(Opcode::bit_xor, a, b, kBits); }
Tile operator<<(const Operand& a, const Operand& b) { return binary(Opcode::shift_left, a, b, kIntegers); }
Tile operator>>(const Operand& a, const Operand& b) { return binary(Opcode::shift_right, a, b, kIntegers); }
Tile operator!(const Operand& condition) { return binary(Opcode::bit_xor, condition, 1, {Scalar::boolean}); }

Tile operator==(const Operand& a, const Operand& b) { return compare(Opcode::equal, a, b); }
Tile operator!=(const Operand& a, const Operand& b) { return compare(Opcode::not_equal, a, b); }
Tile operator<(const Operand& a, const Operand& b) { return compare(Opcode::less, a, b); }
Tile operator<=(const Operand& a, const Operand& b) { return compare(Opcode::less_equal, a, b); }
Tile operator>(const Operand& a, const Operand& b) { return compare(Opcode::less, b, a); }
Tile operator>=(const Operand& a, const Operand& b) { return compare(Opcode::less_equal, b, a); }

Tile select(const Operand& condition, const Operand& if_true, const Operand& if_false) {
  const Location& location = Internal::location(condition);
  Trace& trace = Trace::current(location);
  const Scalar type = common_type(if_true, if_false);
  return apply(trace, Opcode::select,
               {materialize(trace, condition, Scalar::boolean), materialize(trace, if_true, type),
                materialize(trace, if_false, type)},
               type, location);
}

Tile fma(const Operand& a, const Operand& b, const Operand& c) {
  const Location& location = Internal::location(a);
  Trace& trace = Trace::current(location);
  return apply(trace, Opcode::multiply_add,
               {materialize(trace, a, f32), materialize(trace, b, f32), materialize(trace, c, f32)}, f32,
               location);
}

Tile sqrt(const Operand& a) { return unary(Opcode::square_root, a, {f32}); }
Tile exp2(const Operand& a) { return unary(Opcode::exp2, a, {f32}); }
Tile exp2_normal(const Operand& a) { return unary(Opcode::exp2_normal, a, {f32}); }
Tile log2(const Operand& a) { return unary(Opcode::log2, a, {f32}); }
Tile reciprocal(const Operand& a) { return unary(Opcode::reciprocal, a, {f32}); }
Tile exp(const Operand& a) { return exp2(from(a, a * std::numbers::log2e)); }
Tile sigmoid(const Operand& a) {
  return reciprocal(from(a, from(a, exp2(from(a, a * -std::numbers::log2e))) + 1.0));
}

Tile cast(const Operand& value, Scalar type) {
  const Location& location = Internal::location(value);
  Trace& trace = Trace::current(location);
  if (lang::is_fp8(type)) {
    const Tile source = Internal::tile(trace, materialize(trace, value));
    if (source.type() == type) return source;
    if (!is_float(source.type()))
      fail_at(location, "only floats become {}, not {}; cast to f32 first", to_string(type),
              to_string(source.type()));
    return apply(trace, Opcode::cast, {Internal::value(trace, cast(from(value, source), f32), location)},
                 type, location);
  }
  check_type(Opcode::cast, type, kStorable, location);
  const bool is_index = std::holds_alternative<Index>(Internal::content(value));
  const ir::ValueId source = is_index ? materialize(trace, value, type == i32 || type == u32 ? type : i64)
                                      : materialize(trace, value);
  if (trace.type(source).element == type) return Internal::tile(trace, source);
  if (lang::is_fp8(trace.type(source).element)) {
    return cast({lang::widen(Internal::tile(trace, source), location), location}, type);
  }
  check_type(Opcode::cast, trace.type(source).element, kStorable, location);
  return apply(trace, Opcode::cast, {source}, type, location);
}

Tile bitcast(const Operand& value, Scalar type) {
  const Location& location = Internal::location(value);
  Trace& trace = Trace::current(location);
  const ir::ValueId source = materialize(trace, value);
  const Scalar own = trace.type(source).element;
  if (byte_size(own) != byte_size(type) || own == Scalar::boolean || type == Scalar::boolean) {
    fail_at(location, "{} and {} do not have the same bits; use cast", to_string(own), to_string(type));
  }
  return apply(trace, Opcode::bitcast, {source}, type, location);
}

Tile broadcast(const Operand& value, const std::vector<Dim>& dims) {
  const Location& location = Internal::location(value);
  Trace& trace = Trace::current(location);
  const ir::ValueId source = materialize(trace, value);
  const ir::Type wanted{.axes = trace.axes(dims, location)};
  std::vector<ir::Axis> axes = trace.type(source).axes;
  std::erase_if(axes, [&](const ir::Axis& axis) { return wanted.has_dim(axis.dim); });
  axes.insert(axes.end(), wanted.axes.begin(), wanted.axes.end());
  return Internal::tile(trace, lang::with_axes(trace, source, axes, location));
}

Tile scaled(const Tile& value, const Operand& factor) {
  const Location& location = Internal::location(factor);
  Trace& trace = Trace::current(location);
  if (lang::is_fp8(value.type())) return scaled(lang::widen(value, location), factor);
  check_type(Opcode::scaled, value.type(), {f16, bf16, f32}, location);
  return apply(trace, Opcode::scaled,
               {Internal::value(trace, value, location), materialize(trace, factor, f32)}, f32, location);
}

Tile named(const std::string& name, const Tile& value, Location location) {
  Trace& trace = Trace::current(location);
  if (name.empty() ||
      std::ranges::find(trace.tensors(), name, &lang::TensorInfo::name) != trace.tensors().end()) {
    fail_at(location, "the name \"{}\" is empty or a tensor's; choose another", name);
  }
  // A factor stays apart, so that a staged operand of `mma` keeps its narrow type.
  ir::ValueId source = Internal::value(trace, value, location);
  const ir::Op* parts = trace.parts_of(source);
  if (parts != nullptr) source = parts->operands.front();
  const ir::ValueId copy =
      trace.add({.code = Opcode::broadcast, .operands = {source}, .location = location}, trace.type(source));
  trace.function().values[copy].name = name;
  const Tile tile = Internal::tile(trace, copy);
  return parts == nullptr ? tile : scaled(tile, {Internal::tile(trace, parts->operands.back()), location});
}

}  // namespace swell
