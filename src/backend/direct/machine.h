#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "swell/error.h"

// A kernel as a list of gfx950's or gfx942's instructions, first on virtual registers and then on real ones.

namespace swell::backend::direct {

enum class File : std::uint8_t { none, constant, scalar, vector, accumulator };

inline constexpr int kPhysical = -1;

/// Neighbouring 32-bit registers, a constant that stands for each of `count` words, or `off`.
struct Operand {
  File file = File::none;
  /// An index into Code::registers, in which `first` then counts.
  int id = kPhysical;
  int first = 0, count = 1;
  std::uint32_t bits = 0;
  /// The instruction uses it without naming it.
  bool hidden = false;
  bool negated = false;
  /// Accumulator registers would do as well as vector ones.
  bool either_file = false;

  bool is_register() const { return file >= File::scalar; }
  bool is_virtual() const { return id != kPhysical; }
  bool is_per_lane() const { return file >= File::vector; }
  bool is_constant() const { return file == File::constant; }
  bool is(std::uint32_t value) const { return is_constant() && bits == value; }
  Operand slice(int offset, int words = 1) const;
  auto operator<=>(const Operand&) const = default;
};

using Operands = std::vector<Operand>;

inline Operand constant(std::uint32_t bits, int count = 1) {
  return {.file = File::constant, .count = count, .bits = bits};
}
Operand hidden(Operand operand);
/// Whether an instruction holds the constant without a literal word.
bool is_inline(std::uint32_t bits);
bool overlap(const Operand& a, const Operand& b);
bool overlap(const Operands& a, const Operands& b);

/// By their numbers as scalar operands. The allocator hands out none of them.
inline constexpr Operand kVcc{File::scalar, kPhysical, 106, 2}, kM0{File::scalar, kPhysical, 124},
    kExec{File::scalar, kPhysical, 126, 2}, kScc{.file = File::scalar, .first = 253, .hidden = true};

/// The registers of each file that an instruction can name.
inline constexpr int kScalarRegisters = 102, kFileRegisters = 256;

enum class Unit : std::uint8_t {
  /// "label", where branches with the same `number` go, and "entry", which gives what hardware sets up.
  mark,
  branch,
  /// "copy", between any two files.
  copy,
  /// "wait_copies", "wait_shared" and "wait_global" leave `number` of those unfinished. Then `s_waitcnt`.
  wait,
  /// Barriers, priorities, nops and the end.
  control,
  scalar,
  scalar_memory,
  vector,
  matrix,
  shared_memory,
  global_memory,
};

struct Instruction {
  std::string name;
  /// As the assembler lists them. SCC is among the results only where it is read later.
  Operands results, sources;
  std::string modifiers;
  Unit unit = Unit::control;
  int number = 0;
  /// The last source holds the lanes that take part. All others run with every lane on.
  bool masked = false;
  /// Of a matrix instruction, each of 4 cycles.
  int passes = 0;
  bool clobbers_scc = false, transcendental = false;
  Location location;

  bool is_label() const { return unit == Unit::mark && name == "label"; }
  bool is_memory() const { return unit == Unit::scalar_memory || unit >= Unit::shared_memory; }
  bool is_direct_copy() const { return unit == Unit::global_memory && modifiers.ends_with("lds"); }
};

/// Fills in what follows from the name and the modifiers.
Instruction make(std::string name, Operands results = {}, Operands sources = {}, std::string modifiers = {});
Instruction numbered(std::string name, int number);
/// Goes to a label if SCC has this value.
Instruction branch_if(bool scc, int label);

/// Whether two neighbours may trade places, as far as their registers go.
bool commute(const Instruction& a, const Instruction& b);

struct Register {
  File file = File::vector;
  int words = 1;
  /// Where hardware puts it, if it does.
  int fixed = -1;
  /// It cannot move to another file.
  bool stays = false;

  /// Tuples start at even registers, and scalar ones of four words at multiples of four.
  int alignment() const { return words == 1 ? 1 : file == File::scalar && words >= 4 ? 4 : 2; }
};

struct Code {
  std::vector<Instruction> instructions;
  std::vector<Register> registers;

  Operand add_register(File file, int words = 1);
};

/// Instructions from `begin` up to `end` that run one after another.
struct Block {
  int begin = 0, end = 0;
  std::vector<int> successors;
};
std::vector<Block> blocks_of(const Code& code);

/// For each instruction, how many loops hold it.
std::vector<int> loop_depths(const Code& code);

}  // namespace swell::backend::direct
