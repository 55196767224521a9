#include "sim/amd/payload.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "formats/numbers.h"

namespace swell::sim::amd {
namespace {

struct PackingRow {
  /// For global memory, for reads of LDS, and for stores where that differs.
  std::array<std::string_view, 4> names;
  Packing packing;
};

constexpr auto kPackings = std::to_array<PackingRow>({
    {{"ubyte", "u8", "byte", "b8"}, {1}},
    {{"sbyte", "i8"}, {1, true}},
    {{"ushort", "u16", "short", "b16"}, {2}},
    {{"sshort", "i16"}, {2, true}},
    {{"dword", "b32"}, {4}},
    {{"dwordx2", "b64"}, {8}},
    {{"dwordx3", "b96"}, {12}},
    {{"dwordx4", "b128"}, {16}},
});

using Bits = std::uint64_t;

/// Adds each of `kCount` floats.
template <Scalar kType, int kCount>
Bits add_floats(Bits old, Bits data, Bits) {
  const int width = 8 * byte_size(kType);
  Bits sums = 0;
  for (int shift = 0; shift < kCount * width; shift += width) {
    sums |= encode_float(kType, decode_number(kType, old >> shift) + decode_number(kType, data >> shift))
            << shift;
  }
  return sums;
}

template <class T>
Bits least(Bits old, Bits data, Bits) {
  return std::min<T>(old, data);
}

template <class T>
Bits greatest(Bits old, Bits data, Bits) {
  return std::max<T>(old, data);
}

Bits add(Bits old, Bits data, Bits) { return old + data; }
Bits subtract(Bits old, Bits data, Bits) { return old - data; }
Bits bit_and(Bits old, Bits data, Bits) { return old & data; }
Bits bit_or(Bits old, Bits data, Bits) { return old | data; }
Bits bit_xor(Bits old, Bits data, Bits) { return old ^ data; }
Bits exchange(Bits, Bits data, Bits) { return data; }
Bits exchange_if(Bits old, Bits data, Bits compared) { return old == compared ? data : old; }
Bits increment(Bits old, Bits data, Bits) { return old >= data ? 0 : old + 1; }
Bits decrement(Bits old, Bits data, Bits) { return old == 0 || old > data ? data : old - 1; }

constexpr auto kAtomics = std::to_array<Atomic>({
    {"add", "add_u32", 4, add},
    {"add_x2", "add_u64", 8, add},
    {"sub", "sub_u32", 4, subtract},
    {"sub_x2", "sub_u64", 8, subtract},
    {"and", "and_b32", 4, bit_and},
    {"and_x2", "and_b64", 8, bit_and},
    {"or", "or_b32", 4, bit_or},
    {"or_x2", "or_b64", 8, bit_or},
    {"xor", "xor_b32", 4, bit_xor},
    {"xor_x2", "xor_b64", 8, bit_xor},
    {"swap", "wrxchg_b32", 4, exchange},
    {"swap_x2", "wrxchg_b64", 8, exchange},
    {"cmpswap", "cmpst_b32", 4, exchange_if},
    {"cmpswap_x2", "cmpst_b64", 8, exchange_if},
    {"inc", "inc_u32", 4, increment},
    {"dec", "dec_u32", 4, decrement},
    {"smin", "min_i32", 4, least<std::int32_t>},
    {"smin_x2", "min_i64", 8, least<std::int64_t>},
    {"umin", "min_u32", 4, least<std::uint32_t>},
    {"umin_x2", "min_u64", 8, least<std::uint64_t>},
    {"smax", "max_i32", 4, greatest<std::int32_t>},
    {"smax_x2", "max_i64", 8, greatest<std::int64_t>},
    {"umax", "max_u32", 4, greatest<std::uint32_t>},
    {"umax_x2", "max_u64", 8, greatest<std::uint64_t>},
    {"add_f32", "add_f32", 4, add_floats<Scalar::f32, 1>},
    {"add_f64", "add_f64", 8, add_floats<Scalar::f64, 1>},
    {"pk_add_f16", "pk_add_f16", 4, add_floats<Scalar::f16, 2>},
    {"pk_add_bf16", "pk_add_bf16", 4, add_floats<Scalar::bf16, 2>},
});

}  // namespace

Value Payload::get(int offset, int count) const {
  Value value;
  std::memcpy(&value.bits, &bytes[offset], count);
  std::memcpy(&value.poison, &poison[offset], count);
  return value;
}

void Payload::set(int offset, int count, Value value) {
  std::memcpy(&bytes[offset], &value.bits, count);
  std::memcpy(&poison[offset], &value.poison, count);
}

std::optional<Packing> find_packing(std::string_view name) {
  const std::string_view size = name.substr(0, name.find('_')), rest = name.substr(size.size());
  for (auto [names, packing] : kPackings) {
    if (size.empty() || std::ranges::find(names, size) == names.end()) continue;
    if (rest == "_d16" || rest == "_d16_hi") packing.half = rest == "_d16" ? 0 : 1;
    if (rest.empty() || packing.half) return packing;
  }
  return std::nullopt;
}

Payload from_registers(Wave& wave, int first, int lane, const Packing& packing) {
  Payload payload;
  const int shift = 16 * packing.half.value_or(0);
  for (int offset = 0; offset < packing.bytes; offset += 4) {
    const Word word = wave.get_word(first + offset / 4, lane);
    payload.set(offset, 4, {word.bits >> shift, word.poison >> shift});
  }
  return payload;
}

void to_registers(Wave& wave, int first, int lane, const Packing& packing, const Payload& payload) {
  const int width = 8 * std::min(packing.bytes, 4);
  const auto widen = [&](std::uint64_t bits) {
    return static_cast<std::uint32_t>(packing.is_signed ? sign_extend(bits, width) : field(bits, 0, width));
  };
  for (int offset = 0; offset < packing.bytes; offset += 4) {
    const Value value = payload.get(offset, 4);
    Word word = {widen(value.bits), widen(value.poison)};
    if (packing.half) {
      // With SRAM ECC, which these chips have, a d16 load zeroes the register's other half: LLVM's
      // d16PreservesUnusedBits, and AMD's rocjitsu.
      const int shift = 16 * *packing.half;
      word = {(word.bits & 0xFFFF) << shift, (word.poison & 0xFFFF) << shift};
    }
    wave.set_word(first + offset / 4, lane, word);
  }
}

const Atomic* find_atomic(std::string_view Atomic::* spelling, std::string_view name) {
  const auto* found = std::ranges::find(kAtomics, name, spelling);
  return found != kAtomics.end() ? found : nullptr;
}

}  // namespace swell::sim::amd
