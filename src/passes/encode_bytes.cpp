#include "passes/encode_bytes.h"

#include <algorithm>
#include <cmath>

#include "formats/numbers.h"
#include "ir/builder.h"

namespace swell::passes {
namespace {

using ir::Opcode;
using ir::ValueId;

constexpr int kFractionBits = 23, kBias = 127;
constexpr std::uint32_t kInfinity = 0x7F800000;

ValueId byte_of(ir::Builder& builder, ValueId number, Scalar type) {
  const int fraction_bits = type == Scalar::e5m2 ? 2 : 3;
  const int bias = type == Scalar::e5m2 ? 15 : type == Scalar::e4m3 ? 7 : 8;
  const int dropped = kFractionBits - fraction_bits;
  const auto word = [&](std::uint64_t bits) { return builder.constant({u32}, bits); };
  const auto with = [&](Opcode code, ValueId value, std::uint32_t bits) {
    return builder.compute(code, {value, word(bits)});
  };
  const auto choose = [&](Opcode relation, ValueId value, std::uint32_t bits, ValueId if_so, ValueId if_not) {
    const ValueId holds = builder.add({relation, {value, word(bits)}}, {Scalar::boolean});
    return builder.add({Opcode::select, {holds, if_so, if_not}}, {u32});
  };
  const ValueId bits = builder.add({Opcode::bitcast, {number}}, {u32});
  const ValueId size = with(Opcode::bit_and, bits, 0x7FFFFFFF);

  const ValueId odd = with(Opcode::bit_and, with(Opcode::shift_right, size, dropped), 1);
  const ValueId rounded =
      with(Opcode::add, builder.compute(Opcode::add, {size, odd}), (1U << (dropped - 1)) - 1);
  const ValueId normal =
      with(Opcode::subtract, with(Opcode::shift_right, rounded, dropped), (kBias - bias) << fraction_bits);
  // Beside this power of two, f32's spacing is that of the subnormal codes, so the sum rounds as they do.
  const std::uint32_t power = (kBias + 1 - bias + dropped) << kFractionBits;
  const ValueId sum = builder.compute(
      Opcode::add, {builder.add({Opcode::bitcast, {size}}, {f32}), builder.constant({f32}, power)});
  const ValueId subnormal = with(Opcode::subtract, builder.add({Opcode::bitcast, {sum}}, {u32}), power);

  ValueId code = with(Opcode::minimum,
                      choose(Opcode::less, size, (kBias + 1 - bias) << kFractionBits, subnormal, normal),
                      encode_float(type, 0x1p100));
  if (type == Scalar::e5m2)
    code = choose(Opcode::equal, size, kInfinity, word(encode_float(type, INFINITY)), code);
  ValueId byte = builder.compute(Opcode::bit_or,
                                 {code, with(Opcode::bit_and, with(Opcode::shift_right, bits, 24), 0x80)});
  // Its NaN has the place of -0.
  if (type == Scalar::e4m3fnuz) byte = choose(Opcode::equal, code, 0, code, byte);
  byte = choose(Opcode::less_equal, size, kInfinity, byte, word(encode_float(type, NAN)));
  return builder.add({Opcode::cast, {byte}}, {u8});
}

}  // namespace

void encode_bytes(ir::Function& function, std::span<const Scalar> native) {
  ir::rewrite(function, [&](ir::Op& op, ir::Builder& builder) {
    const Scalar type = op.code == Opcode::cast ? function.type(op.result()).element : f32;
    if (is_float(type) && byte_size(type) == 1 && std::ranges::find(native, type) == native.end()) {
      op.operands = {byte_of(builder, op.operands.front(), type)};
      op.code = Opcode::bitcast;
    }
    builder.add(std::move(op));
  });
}

}  // namespace swell::passes
