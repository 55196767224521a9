#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace swell::sim::amd {

struct Wave;

inline constexpr int kLanes = 64;

// All registers share one numbering: the scalar ones as instructions encode them, then v0 to v255, then the
// accumulators.
inline constexpr int kVcc = 106, kM0 = 124, kExec = 126;
inline constexpr int kFirstVector = 128, kFirstAccumulator = 384, kRegisters = 640;

/// As "s4", "m0" or "a17".
std::string register_name(int number);

struct Operand {
  enum class Kind : std::uint8_t { off, registers, inline_integer, inline_real, literal, other };

  Kind kind = Kind::off;
  int first = 0, count = 0;
  std::int64_t integer = 0;
  double real = 0;
  bool negate = false, absolute = false, sign_extend = false;
  std::string text;

  bool is_register() const { return kind == Kind::registers; }
  bool is_vector() const { return is_register() && first >= kFirstVector; }
};

/// An operand that an instruction's text does not show.
Operand registers(int first, int count);

/// The part of the chip that runs an instruction.
enum class Unit : std::uint8_t { scalar, vector, matrix, scalar_memory, vector_memory, lds };

/// Each counts its operations until an s_waitcnt. The first two finish in order.
enum class Queue : std::uint8_t { vector_memory, lds, scalar_memory };
inline constexpr int kQueues = 3;

/// Registers that an instruction reads or writes.
struct Use {
  /// What the read is for, where that changes the wait states around it.
  enum class Role : std::uint8_t { plain, accumulator, lane_select, store_data, copy_base, scale_flag };

  int first = 0, count = 0;
  Role role = Role::plain;
};

/// What else decides an instruction's wait states.
struct Traits {
  bool transcendental = false, dot = false, dpp = false, swaps_lanes = false, names_lane = false;
  /// It writes part of a register, by dst_sel or op_sel.
  bool selects_destination = false;
  bool has_scalar_offset = false;
  /// Of a matrix instruction.
  int passes = 0;
  /// How many wait states it is itself.
  int wait_states = 1;
};

using Action = std::function<void(Wave&)>;

/// An instruction, parsed from the text that LLVM's disassembler prints.
struct Instruction {
  std::uint64_t address = 0;
  int size_bytes = 0;
  std::string text;
  /// Without a suffix that names the encoding.
  std::string name;
  bool is_sdwa = false;
  std::vector<Operand> operands;
  /// "offset:16" and "vmcnt(0)" by name, and flags with an empty value. Binding takes those that it knows.
  std::map<std::string, std::string, std::less<>> modifiers;

  // Binding sets the rest.
  Unit unit = Unit::scalar;
  std::optional<Queue> queue;
  Traits traits;
  std::vector<Use> reads, writes;
  Action run;

  /// Fills in `name`, `operands` and `modifiers` from `text`.
  void parse();

  std::optional<std::string> take(std::string_view modifier);
  bool take_flag(std::string_view modifier) { return take(modifier).has_value(); }
  std::int64_t take_number(std::string_view modifier, std::int64_t otherwise = 0);
  /// A list such as [1,0,1], with its first entry in the lowest `bits_each` bits.
  unsigned take_list(std::string_view modifier, unsigned otherwise = 0, int bits_each = 1);

  /// Gives an operand, and notes the use of its registers.
  Operand read(const Operand& operand, Use::Role role = Use::Role::plain);
  Operand write(const Operand& operand);
  const Operand& operand(std::size_t index) const;
};

/// Thrown while binding, for what the emulator does not model. It matters only if the instruction is reached.
struct Unsupported {
  std::string what;
};

/// Removes `prefix` from `text`, if it starts so.
bool consume(std::string_view& text, std::string_view prefix);

/// A decimal or hexadecimal number.
std::int64_t parse_integer(std::string_view text);

}  // namespace swell::sim::amd
