#include "sim/typed_loops.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <type_traits>

#include "formats/half.h"

namespace swell::sim {
namespace {

using ir::Opcode;

// A codec says how one type's numbers lie in the words of Elements.

template <class Host>
struct IntegerCodec {
  using Number = Host;
  using Word = std::make_unsigned_t<Host>;
  static Number decode(Word word) { return static_cast<Number>(word); }
  static Word encode(Number number) { return static_cast<Word>(number); }
};

struct F32Codec {
  /// What ir::evaluate gives for every NaN.
  static constexpr std::uint32_t kF32Nan = 0x7FFF'FFFF;

  using Number = float;
  using Word = std::uint32_t;
  static float decode(Word word) { return std::bit_cast<float>(word); }
  static Word encode(float number) { return std::isnan(number) ? kF32Nan : std::bit_cast<Word>(number); }
};

/// f32 has more than twice their digits, so computing in it still rounds as if once.
template <float (*Widen)(std::uint16_t), std::uint16_t (*Narrow)(float)>
struct HalfCodec {
  using Number = float;
  using Word = std::uint32_t;
  static float decode(Word word) { return Widen(static_cast<std::uint16_t>(word)); }
  static Word encode(float number) { return Narrow(number); }
};

using Bf16Codec = HalfCodec<bf16_to_f32, f32_to_bf16>;
using F16Codec = HalfCodec<f16_to_f32, f32_to_f16>;
using U32Codec = IntegerCodec<std::uint32_t>;
using I32Codec = IntegerCodec<std::int32_t>;
using I64Codec = IntegerCodec<std::int64_t>;

template <class In, class Out, class Function>
bool unary(const Elements& operand, Elements& result, Function function) {
  const auto* a = operand.words<typename In::Word>();
  auto* out = result.words<typename Out::Word>();
  for (std::int64_t i = 0, size = result.size(); i < size; ++i) {
    out[i] = Out::encode(static_cast<typename Out::Number>(function(In::decode(a[i]))));
  }
  return true;
}

template <class In, class Out = In, class Function>
bool binary(std::span<const Value> operands, Elements& result, Function function) {
  const auto* b = operands[1]->words<typename In::Word>();
  if (operands[1]->size() == 1) {
    return unary<In, Out>(*operands[0], result,
                          [=, right = In::decode(*b)](auto a) { return function(a, right); });
  }
  const auto* a = operands[0]->words<typename In::Word>();
  auto* out = result.words<typename Out::Word>();
  for (std::int64_t i = 0, size = result.size(); i < size; ++i) {
    out[i] = Out::encode(function(In::decode(a[i]), In::decode(b[i])));
  }
  return true;
}

template <class Codec>
bool comparison(Opcode code, std::span<const Value> operands, Elements& result) {
  switch (code) {
    case Opcode::equal: return binary<Codec, U32Codec>(operands, result, std::equal_to());
    case Opcode::not_equal: return binary<Codec, U32Codec>(operands, result, std::not_equal_to());
    case Opcode::less: return binary<Codec, U32Codec>(operands, result, std::less());
    case Opcode::less_equal: return binary<Codec, U32Codec>(operands, result, std::less_equal());
    default: return false;
  }
}

bool bitwise(Opcode code, std::span<const Value> operands, Elements& result) {
  switch (code) {
    case Opcode::bit_and: return binary<U32Codec>(operands, result, std::bit_and());
    case Opcode::bit_or: return binary<U32Codec>(operands, result, std::bit_or());
    case Opcode::bit_xor: return binary<U32Codec>(operands, result, std::bit_xor());
    default: return false;
  }
}

template <class Codec>
bool integer_arithmetic(Opcode code, std::span<const Value> operands, Elements& result) {
  using Number = typename Codec::Number;
  using Word = typename Codec::Word;
  using Wrapping = IntegerCodec<Word>;
  static constexpr Word kBits = sizeof(Word) * 8;
  switch (code) {
    case Opcode::add: return binary<Wrapping>(operands, result, std::plus());
    case Opcode::subtract: return binary<Wrapping>(operands, result, std::minus());
    case Opcode::multiply: return binary<Wrapping>(operands, result, std::multiplies());
    case Opcode::minimum:
      return binary<Codec>(operands, result, [](Number a, Number b) { return a < b ? a : b; });
    case Opcode::maximum:
      return binary<Codec>(operands, result, [](Number a, Number b) { return a < b ? b : a; });
    case Opcode::shift_left:
      return binary<Wrapping>(operands, result, [](Word a, Word b) { return b < kBits ? a << b : 0; });
    case Opcode::shift_right:
      return binary<Codec>(operands, result, [](Number a, Number b) {
        return static_cast<Word>(b) < kBits ? a >> b : a >> (kBits - 1) >> 1;
      });
    default: return comparison<Codec>(code, operands, result);
  }
}

template <class Codec>
bool float_arithmetic(Opcode code, std::span<const Value> operands, Elements& result) {
  switch (code) {
    case Opcode::add: return binary<Codec>(operands, result, std::plus());
    case Opcode::subtract: return binary<Codec>(operands, result, std::minus());
    case Opcode::multiply: return binary<Codec>(operands, result, std::multiplies());
    default: return false;
  }
}

bool f32_arithmetic(Opcode code, std::span<const Value> operands, Elements& result) {
  if (code == Opcode::divide) return binary<F32Codec>(operands, result, std::divides());
  if (code == Opcode::maximum) {
    return binary<F32Codec>(operands, result, [](float a, float b) {
      return std::isnan(a) || a > b || (a == b && std::signbit(b)) ? a : b;
    });
  }
  return float_arithmetic<F32Codec>(code, operands, result) || comparison<F32Codec>(code, operands, result);
}

template <class In, class Out = In>
bool convert(const Elements& operand, Elements& result) {
  return unary<In, Out>(operand, result, std::identity());
}

bool cast(const Elements& operand, Elements& result) {
  const Scalar from = operand.type(), to = result.type();
  if (from == bf16 && to == f32) return convert<Bf16Codec, F32Codec>(operand, result);
  if (from == f16 && to == f32) return convert<F16Codec, F32Codec>(operand, result);
  if (from == f32 && to == bf16) return convert<F32Codec, Bf16Codec>(operand, result);
  if (from == f32 && to == f16) return convert<F32Codec, F16Codec>(operand, result);
  if (from == i32 && to == f32) return convert<I32Codec, F32Codec>(operand, result);
  if (from == i32 && to == i64) return convert<I32Codec, I64Codec>(operand, result);
  if (from == i64 && (to == i32 || to == u32)) return convert<I64Codec, U32Codec>(operand, result);
  const bool extends_with_zeros = from == Scalar::boolean || from == u8 || from == u16 || from == u32;
  if (extends_with_zeros && to == i64) return convert<U32Codec, I64Codec>(operand, result);
  if ((!extends_with_zeros && from != i32) || is_float(to) || to == Scalar::boolean || result.is_wide())
    return false;
  const std::uint32_t kept = ~0U >> (32 - 8 * byte_size(to));
  return unary<U32Codec, U32Codec>(operand, result, [kept](std::uint32_t word) { return word & kept; });
}

bool select(std::span<const Value> operands, Elements& result) {
  const auto* condition = operands[0]->words<std::uint32_t>();
  const auto* if_true = operands[1]->words<std::uint32_t>();
  const auto* if_false = operands[2]->words<std::uint32_t>();
  auto* out = result.words<std::uint32_t>();
  for (std::int64_t i = 0, size = result.size(); i < size; ++i) {
    const std::uint32_t chosen = condition[i] != 0 ? ~0U : 0;
    out[i] = (if_true[i] & chosen) | (if_false[i] & ~chosen);
  }
  return true;
}

}  // namespace

bool run_typed_loop(Opcode code, std::span<const Value> operands, Elements& result) {
  const Elements& first = *operands.front();
  if (code == Opcode::cast) return cast(first, result);
  if (code == Opcode::bitcast) return !result.is_wide() && convert<U32Codec>(first, result);
  if (code == Opcode::select) return !result.is_wide() && select(operands, result);
  if (operands.size() != 2 || first.is_wide() != operands[1]->is_wide()) return false;
  if (!first.is_wide() && !is_float(first.type()) && bitwise(code, operands, result)) return true;
  switch (first.type()) {
    case u32: return integer_arithmetic<U32Codec>(code, operands, result);
    case i32: return integer_arithmetic<I32Codec>(code, operands, result);
    case i64: return integer_arithmetic<I64Codec>(code, operands, result);
    case f32: return f32_arithmetic(code, operands, result);
    case bf16: return float_arithmetic<Bf16Codec>(code, operands, result);
    case f16: return float_arithmetic<F16Codec>(code, operands, result);
    default: return false;
  }
}

}  // namespace swell::sim
