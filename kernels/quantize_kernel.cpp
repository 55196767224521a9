// Magnitudes are compared as the bits of f32s, which sort as the numbers do, with the NaNs above infinity.
#include "quantize_kernel.h"

namespace swell::kernels {
namespace {

constexpr int kFractionBits = 23, kBias = 127, kNanScale = 255;
constexpr std::int64_t kInfinity = 0x7F800000;
constexpr double kLargestE4m3 = 448;

Tile bits_of(const Operand& number) { return bitcast(number, u32); }
Tile magnitude_bits(const Tile& number) { return bits_of(number) & 0x7FFFFFFF; }

/// The nearest code of a float with these fields, for a magnitude that it can hold.
Tile nearest_code(const Tile& magnitude, int fraction_bits, int bias) {
  const int dropped = kFractionBits - fraction_bits;
  const Tile bits = bits_of(magnitude);
  const Tile normal = ((bits + ((1 << (dropped - 1)) - 1) + ((bits >> dropped) & 1)) >> dropped) -
                      ((kBias - bias) << fraction_bits);
  // Beside this power of two, f32's spacing is that of the subnormal codes, so the sum rounds as they do.
  const int exponent = 1 - bias + dropped;
  const Tile subnormal = bits_of(magnitude + (1 << exponent)) - ((kBias + exponent) << kFractionBits);
  return select(bits < ((kBias + 1 - bias) << kFractionBits), subnormal, normal);
}

Tile e2m1_code(const Tile& number) {
  return nearest_code(minimum(abs(number), 6.0), 1, 1) | ((bits_of(number) >> 28) & 0x8);
}

Tile e4m3_code(const Tile& number) {
  return nearest_code(minimum(abs(number), kLargestE4m3), 3, 7) | ((bits_of(number) >> 24) & 0x80);
}

/// The scale byte of a block of finite numbers. The rule's addend carries into the exponent exactly when the
/// next scale is due.
Tile scale_byte(const Tile& largest_bits, Format format, ScaleRule rule) {
  const bool is_fp4 = format == Format::mxfp4;
  int addend = 0;
  if (rule == ScaleRule::rceil) addend = is_fp4 ? 0x3FFFFF : 0x1FFFFF;
  if (rule == ScaleRule::even) addend = is_fp4 ? 0x200000 : 0x80000;
  const int top_exponent = is_fp4 ? 2 : 8;
  return maximum((largest_bits + addend) >> kFractionBits, top_exponent) - top_exponent;
}

/// A quotient of magnitudes that rounds to e4m3 as the exact one does: where f32's lands on a tie that the
/// exact one misses, it moves one step back.
Tile quotient_for_rounding(const Tile& magnitude, const Tile& scale) {
  // Lifted, so that no product below is subnormal.
  const Tile lift = select(scale < 0x1p-60, full(f32, {}, 0x1p64), full(f32, {}, 1));
  const Tile dividend = magnitude * lift, divisor = scale * lift;
  const Tile quotient = dividend / divisor;
  const Tile bits = bits_of(quotient);
  // A short quotient times each half of the divisor is exact.
  const Tile high = bitcast(bits_of(divisor) & 0xFFFFF000, f32);
  const Tile rest = dividend - quotient * high, low = quotient * (divisor - high);
  const Tile nudged = select(rest > low, bits + 1, select(rest < low, bits - 1, bits));
  return bitcast(select((bits & 0xFFFF) == 0, nudged, bits), f32);
}

}  // namespace

Kernel quantize_mx_kernel(Scalar type, Format format, ScaleRule rule) {
  const Dim M("M"), G("G"), E("E"), B("B");
  KernelBuilder kernel("quantize");
  const Tensor x = kernel.input("x", type, {M, G, E});
  const Tensor data = kernel.output("data", u8, {M, G, B});
  const Tensor scales = kernel.output("scales", u8, {M, G});

  const bool is_fp4 = format == Format::mxfp4;
  const auto element = [&](const Index& at) { return cast(read(x, {.at = {{E, at}}}), f32); };
  const Tile first = element(position(B) * (is_fp4 ? 2 : 1));
  const Tile last = is_fp4 ? element(position(B) * 2 + 1) : first;
  const Tile largest = max(maximum(magnitude_bits(first), magnitude_bits(last)), B);
  const Tile scale = scale_byte(largest, format, rule);
  const Tile factor = bitcast((2 * kBias - scale) << kFractionBits, f32);
  const Tile byte =
      is_fp4 ? e2m1_code(first * factor) | (e2m1_code(last * factor) << 4) : e4m3_code(first * factor);
  write(data, cast(select(largest < kInfinity, byte, 0), u8));
  write(scales, cast(select(largest < kInfinity, scale, kNanScale), u8));
  return kernel.finish();
}

Kernel quantize_e4m3_kernel(Scalar type) {
  const Dim M("M"), G("G"), E("E");
  KernelBuilder kernel("quantize");
  const Tensor x = kernel.input("x", type, {M, G, E});
  const Tensor data = kernel.output("data", u8, {M, G, E});
  const Tensor scales = kernel.output("scales", f32, {M, G});

  const Tile largest = iterate(E, zeros(u32, {M, G}), [&](const Tile& so_far) {
    const Tile bits = magnitude_bits(cast(read(x), f32));
    return maximum(so_far, max(select(bits < kInfinity, bits, 0), E));
  });
  const Tile scale = select(largest == 0, 1.0, maximum(bitcast(largest, f32) / kLargestE4m3, 0x1p-126));
  write(scales, scale);
  iterate(E, [&] {
    const Tile number = cast(read(x), f32);
    const Tile code = e4m3_code(quotient_for_rounding(abs(number), scale));
    const Tile sign = (bits_of(number) >> 24) & 0x80;
    write(data, cast(select(magnitude_bits(number) > kInfinity, 0x7F, code | sign), u8));
  });
  return kernel.finish();
}

Kernel dequantize_kernel(const Packing& packing, Scalar type) {
  const Dim N("N"), K("K");
  KernelBuilder kernel("dequantize");
  const Tensor matrix = kernel.input("matrix", packing, {N, K});
  const Tensor result = kernel.output("result", type, {N, K});
  write(result, cast(cast(read(matrix), f32), type));
  return kernel.finish();
}

}  // namespace swell::kernels
