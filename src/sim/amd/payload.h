#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "sim/amd/wave.h"

// What loads, stores and atomics move, whichever memory they reach.

namespace swell::sim::amd {

/// One lane's bytes on their way to or from memory.
struct Payload {
  static constexpr int kMaxBytes = 16;

  std::array<std::uint8_t, kMaxBytes> bytes{}, poison{};

  /// Up to 8 bytes as a number.
  Value get(int offset, int count) const;
  void set(int offset, int count, Value value);
};

/// How bytes sit in registers.
struct Packing {
  int bytes = 4;
  bool is_signed = false;
  /// 0 or 1 for a d16 access, which uses that half of a register.
  std::optional<int> half;
};

/// The packing that ends a mnemonic, as "dwordx2", "b64" or "ubyte_d16_hi".
std::optional<Packing> find_packing(std::string_view name);

Payload from_registers(Wave& wave, int first, int lane, const Packing& packing);
void to_registers(Wave& wave, int first, int lane, const Packing& packing, const Payload& payload);

/// A read-modify-write operation.
struct Atomic {
  /// What follows "atomic_" for global memory, and "ds_" for LDS.
  std::string_view global_name, lds_name;
  int bytes;
  /// `compared` is for compare-and-swap.
  std::uint64_t (*combine)(std::uint64_t old, std::uint64_t data, std::uint64_t compared);

  bool compares() const { return global_name.starts_with("cmpswap"); }
  bool adds_floats() const { return global_name.starts_with("add_f") || global_name.starts_with("pk_add"); }
};

const Atomic* find_atomic(std::string_view Atomic::* spelling, std::string_view name);

}  // namespace swell::sim::amd
