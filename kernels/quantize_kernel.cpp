// The bits of f32 magnitudes sort as the numbers do, with the NaNs above infinity.
#include "quantize_kernel.h"

namespace swell::kernels {
namespace {

constexpr int kFractionBits = 23, kBias = 127, kNanScale = 255;
constexpr int kMxBlock = 32, kFp8Block = 128;
constexpr std::int64_t kInfinity = 0x7F800000, kHighHalf = 0xFFFFF000;

Tile bits_of(const Operand& number) { return bitcast(number, u32); }
Tile magnitude_bits(const Tile& number) { return bits_of(number) & 0x7FFFFFFF; }

/// A key that is in the order of the finite magnitudes, where infinity and NaN wrap round to below 0's.
constexpr std::int64_t kKeyOfZero = 1 << 24;
Tile finite_key(const Tile& number) { return bits_of(number) * 2 + kKeyOfZero; }
Tile bits_of_key(const Tile& key) { return (maximum(key, kKeyOfZero) - kKeyOfZero) >> 1; }

/// Two FP4 codes in the low 8 bits, or zeros for a block that is not finite. Codes count steps of 1/2 up to
/// 2, of 1 up to 4, and then of 2, so the least of three counts is the right one. A sum whose last bit is
/// worth one count rounds to it.
Tile e2m1_byte(const Tile& first, const Tile& last, const Tile& factor, const Tile& is_finite) {
  constexpr double kHalves = 0x1p22;
  const Tile most = bits_of(select(is_finite, kHalves + 3.5, kHalves));
  const auto code = [&](const Tile& number) {
    const auto count = [&](double slope, int start) {
      return bits_of(fma(abs(number), factor * slope, kHalves + start));
    };
    return minimum(minimum(minimum(count(1, 0), count(0.5, 1)), count(0.25, 2)), most);
  };
  const Tile signs = (bits_of(last) >> 31) * 16 + (bits_of(first) >> 31);
  return signs * cast(select(is_finite, 8, 0), u32) + (code(last) * 16 + code(first));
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

/// 1, -1 or 0 as `dividend` is above, below or at `quotient * divisor`, for a quotient of at most 12 bits,
/// whose product with each half of the divisor is exact.
Tile sign_of_remainder(const Tile& dividend, const Operand& quotient, const Tile& divisor) {
  const Tile high = bitcast(bits_of(divisor) & kHighHalf, f32);
  const Tile rest = dividend - quotient * high, low = quotient * (divisor - high);
  return select(rest > low, 1, select(rest < low, -1, 0));
}

/// Divides by the scale of 8-bit floats so that each quotient rounds to them as the exact one does.
class Divider {
 public:
  Divider(const Tile& largest_bits, Format format)
      : top_(format == Format::e5m2   ? 57344
             : format == Format::e4m3 ? 448
                                      : 240),
        largest_(select(largest_bits == 0, top_, maximum(bitcast(largest_bits, f32), top_ * 0x1p-126))),
        scale_(largest_ / top_) {}

  const Tile& scale() const { return scale_; }

  /// For numbers of at most 11 bits. Then number * top / largest is either a tie, or 2^-16 of itself away
  /// from any. Only the scale's own rounding decides a tie, the same way for all, so a small bias stands in
  /// for it.
  Tile short_quotient(const Tile& number) const {
    const Tile inverse = reciprocal(largest_);
    // Below the ratio, so that the rest is positive, and infinities and zeros keep their signs.
    const Tile high = bitcast((bits_of(inverse * top_) & kHighHalf) - 0x1000, f32);
    const Tile bias = cast(sign_of_remainder(largest_, top_, scale_), f32) * 0x1p-20;
    return fma(number, high, number * ((top_ - high * largest_) * inverse + high * bias));
  }

  /// Where f32's quotient lands on a tie that the exact one misses, it moves one step back.
  Tile quotient(const Tile& number) const {
    // Lifted, so that no product is subnormal.
    const Tile lift = select(scale_ < 0x1p-60, full(f32, {}, 0x1p64), full(f32, {}, 1));
    const Tile dividend = abs(number) * lift, divisor = scale_ * lift, nearest = dividend / divisor;
    const Tile bits = bitcast(nearest, i32);
    const Tile step = select((bits & 0xFFFF) == 0, sign_of_remainder(dividend, nearest, divisor), 0);
    return copysign(bitcast(bits + step, f32), number);
  }

 private:
  double top_;
  Tile largest_, scale_;
};

void write_mx(const Destination& data, const Destination& scales, const Row& row, const Row::Values& values,
              Format format, ScaleRule rule) {
  const Tile first = values(0), last = format == Format::mxfp4 ? values(1) : first;
  const Tile largest = magnitude_bits(
      max(broadcast(format == Format::mxfp4 ? maximum(abs(first), abs(last)) : abs(first), row.dims()),
          Dim("E")));
  const Tile scale = scale_byte(largest, format, rule), is_finite = largest < kInfinity;
  const Tile factor = bitcast((2 * kBias - scale) << kFractionBits, f32);
  const Tile bytes = format == Format::mxfp4 ? cast(e2m1_byte(first, last, factor, is_finite), u8)
                                             : cast(select(is_finite, first * factor, 0), Scalar::e4m3);
  data.fill(broadcast(bytes, row.dims()));
  scales.fill(cast(select(is_finite, scale, kNanScale), u8));
}

/// The bits of the largest finite magnitude in each group of the current tile.
Tile largest_of_groups(const Row& row, const Row::Values& values) {
  const Tile key = select(row.column(0) < size(Dim("N")), finite_key(values(0)), 0);
  return bits_of_key(max(broadcast(key, row.dims()), Dim("E")));
}

}  // namespace

// docs/formats.md has the formulas.
Destination data_of(KernelBuilder& kernel, const Row& row, Scalar type, DataLayout layout) {
  const Dim M("M"), G("G"), E("E"), A("A"), B("B"), C("C");
  const auto byte = [=, per_group = row.shape().group / row.shape().phases] {
    return position(G) * per_group + position(E);
  };
  if (layout == DataLayout::row_major)
    return {kernel.output("y", type, {M, C}), [=] { return std::vector<At>{{C, byte()}}; }};
  if (layout == DataLayout::k_major)
    return {kernel.output("y", type, {B, M, C}),
            [=] { return std::vector<At>{{B, byte() / 128}, {C, byte() % 128}}; }};
  return {kernel.output("y", type, {A, B, C}), [=] {
            return std::vector<At>{
                {A, position(M) / 16}, {B, byte() / 16}, {C, position(M) % 16 * 16 + byte() % 16}};
          }};
}

Destination mx_scales_of(KernelBuilder& kernel, ScaleLayout layout) {
  const Dim M("M"), G("G"), P("P"), Q("Q"), R("R");
  if (layout == ScaleLayout::row_major)
    return {kernel.output("y_scale", u8, {M, G}), [] { return std::vector<At>(); }};
  return {kernel.output("y_scale", u8, {P, Q, R}), [=] {
            const Index m = position(M), g = position(G);
            return std::vector<At>{
                {P, m / 32}, {Q, g / 8}, {R, g % 4 * 64 + m % 16 * 4 + g % 8 / 4 * 2 + m % 32 / 16}};
          }};
}

RowShape row_shape_for(const Packing& packing) {
  if (is_mx(packing.format)) return {kMxBlock, packing.format == Format::mxfp4 ? 2 : 1};
  const bool has_blocks = packing.scaling == Scaling::row_block128 || packing.scaling == Scaling::block128;
  // Without blocks, a group is what one thread holds.
  return {has_blocks ? kFp8Block : 8};
}

void write_quantized(KernelBuilder& kernel, const Row& row, const Row::Values& values, Scalar type,
                     const Packing& packing, ScaleRule rule) {
  const Dim M("M"), G("G"), P("P");
  const Destination data = data_of(kernel, row, storage_type(packing.format), packing.layout);
  if (is_mx(packing.format)) {
    const Destination scales = mx_scales_of(kernel, packing.scale_layout);
    return row.for_each_tile([&] { write_mx(data, scales, row, values, packing.format, rule); });
  }
  const auto write_data = [&](const Tile& quotients) {
    // Padding is zero.
    const Tile inside = packing.layout == DataLayout::row_major
                            ? quotients
                            : select(row.column(0) < size(Dim("N")), quotients, 0);
    data.fill(broadcast(cast(inside, storage_type(packing.format)), row.dims()));
  };
  const auto divide = [&](const Divider& by) {
    write_data(type == f32 ? by.quotient(values(0)) : by.short_quotient(values(0)));
  };
  if (packing.scaling == Scaling::none) return row.for_each_tile([&] { write_data(values(0)); });
  if (packing.scaling == Scaling::row) {
    const Divider by(bits_of_key(row.max([&](int phase) { return finite_key(values(phase)); }, u32)),
                     packing.format);
    row.for_each_tile([&] { divide(by); });
    return write(kernel.output("y_scale", f32, {M}), by.scale());
  }
  if (packing.scaling == Scaling::tensor) {
    const Divider by(read(kernel.input("largest", u32, {P}), {.at = {{P, 0}}}), packing.format);
    divide(by);
    return write(kernel.output("y_scale", f32, {P}), by.scale(),
                 {.at = {{P, 0}}, .mask = origin(M) + origin(G) == 0});
  }
  const bool is_square = packing.scaling == Scaling::block128;
  const Tensor scales = kernel.output("y_scale", f32, {is_square ? P : M, G});
  row.for_each_tile([&] {
    const Tile largest = largest_of_groups(row, values);
    const Divider by(is_square ? max(largest, M) : largest, packing.format);
    divide(by);
    write(scales, by.scale(),
          {.at = is_square ? std::vector<At>{{P, origin(M) / kFp8Block}} : std::vector<At>()});
  });
}

void write_largest(KernelBuilder& kernel, const Row& row, const Row::Values& values) {
  const Dim P("P");
  const Tile key = max(row.max([&](int phase) { return finite_key(values(phase)); }, u32), Dim("M"));
  atomic_max(kernel.output("largest", u32, {P}), bits_of_key(key), {.at = {{P, 0}}});
}

}  // namespace swell::kernels
