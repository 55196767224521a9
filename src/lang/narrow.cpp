#include "lang/narrow.h"

#include <cmath>

#include "lang/operand.h"
#include "support/error.h"

namespace swell {
namespace {

constexpr int kNan = 0x7FC0, kInfinity = 0x7F80;

Tile e8m0_as_bf16(const Tile& byte) {
  return lang::as_bf16(select(byte == 255, kNan, maximum(byte << 7, 0x40)));
}

/// The fields move to the bottom of bf16's, subnormals included, and a product restores the bias.
Tile fp8_as_bf16(const Tile& narrow) {
  const Scalar type = narrow.type();
  const Tile byte = cast(bitcast(narrow, u8), u32), magnitude = byte & 0x7F;
  Tile fields = magnitude << (type == Scalar::e5m2 ? 5 : 4);
  if (type == Scalar::e5m2) {
    fields = select(magnitude >= 0x7C, fields | kInfinity, fields);
  } else {
    fields = select(type == Scalar::e4m3 ? magnitude == 0x7F : byte == 0x80, kNan, fields);
  }
  const int bias = type == Scalar::e5m2 ? 15 : type == Scalar::e4m3 ? 7 : 8;
  return lang::as_bf16(fields | (byte & 0x80) << 8) * std::ldexp(1.0, 127 - bias);
}

Tile mark_widened(const std::vector<Tile>& parts, const std::optional<Index>& position,
                  const Location& location) {
  lang::Trace& trace = lang::Trace::current(location);
  ir::Op op{.code = ir::Opcode::widened, .location = location};
  for (const Tile& part : parts) op.operands.push_back(Internal::value(trace, part, location));
  if (position) op.indices = {Internal::expr(trace, *position, location)};
  return Internal::tile(trace, lang::add_elementwise(trace, std::move(op), bf16));
}

}  // namespace

bool lang::is_fp8(Scalar type) {
  return type == Scalar::e4m3 || type == Scalar::e5m2 || type == Scalar::e4m3fnuz;
}

Tile lang::widen(const Tile& narrow, const Location& location) {
  return mark_widened({fp8_as_bf16(narrow), narrow}, std::nullopt, location);
}

Tile lang::as_bf16(const Tile& words) { return bitcast(cast(words, u16), bf16); }

Tile lang::quarter_of_fp4(const Tile& tiny, const Tile& scale_byte) {
  return tiny * 0x1p124 * e8m0_as_bf16(scale_byte);
}

Tile lang::permute_bytes(const Tile& low, const Tile& high, const Tile& selectors, const Location& location) {
  Trace& trace = Trace::current(location);
  ir::Op op{.code = ir::Opcode::permute_bytes, .location = location};
  for (const Tile* part : {&low, &high, &selectors})
    op.operands.push_back(Internal::value(trace, *part, location));
  return Internal::tile(trace, add_elementwise(trace, std::move(op), u32));
}

Tile block_scaled(const Tile& data, const Tile& scales, const Index& position, Location location) {
  if ((data.type() != u8 && data.type() != Scalar::e4m3) || scales.type() != u8) {
    fail_at(location, "block_scaled takes u8 or e4m3 data and u8 scales, not {} and {}",
            to_string(data.type()), to_string(scales.type()));
  }
  const Tile scale_byte = cast(scales, u32);
  if (data.type() != u8)
    return mark_widened({fp8_as_bf16(data) * e8m0_as_bf16(scale_byte), data, scales}, position, location);
  // Both codes of a byte are spread to the two halves of a word at once.
  const Tile fields = (((cast(data, u32) * 0x1001) & 0x000F000F) * 0x1040) & 0x81C081C0;
  const Tile quarter = lang::quarter_of_fp4(lang::as_bf16(fields >> (position % 2 * 16)), scale_byte);
  return scaled(mark_widened({quarter, data, scales}, position, location), {4.0, location});
}

}  // namespace swell
