#pragma once

#include <map>
#include <optional>
#include <span>
#include <tuple>

#include "backend/direct/machine.h"

namespace swell::backend::direct {

/// Appends instructions on virtual registers, with operands that their encodings allow. What depends on its
/// operands alone is computed once, and before the innermost loop if that does not change it.
class Emitter {
 public:
  explicit Emitter(bool is_gfx950) : is_gfx950_(is_gfx950), scopes_(1) {}

  bool is_gfx950() const { return is_gfx950_; }
  void set_location(const Location& location) { location_ = location; }

  Operand fresh(File file, int words = 1);
  /// A register that hardware fills.
  Operand incoming(File file, int first, int words = 1);
  /// Takes a register of a loop that has been closed for one of the present region.
  void adopt(const Operand& operand) { facts_[operand.id].depth = depth(); }
  int new_label() { return ++labels_; }

  /// Appends an instruction as it is.
  void add(Instruction instruction);
  void copy(const Operand& to, const Operand& from) { add(make("copy", {to}, {from})); }
  /// Gives an instruction with no other effect a result, which nothing may overwrite.
  Operand pure(Instruction instruction, File file, int words = 1);

  /// These three make their sources legal, and the first two are pure.
  Operand scalar(std::string name, Operands sources, int words = 1);
  Operand vector(std::string name, Operands sources, std::string modifiers = {}, int words = 1);
  /// A `v_cmp`, which gives a mask.
  Operand compare_lanes(std::string name, const Operand& a, const Operand& b);
  /// At most one of them stays a literal.
  Operands scalar_sources(Operands sources);

  Operand in_vector(const Operand& operand);
  /// Of a value on which the lanes agree. A constant stays as it is.
  Operand in_scalar(const Operand& operand);
  /// The words side by side and aligned, in registers of `file`.
  Operand tuple(std::span<const Operand> words, File file);
  /// Two words as a 64-bit source.
  Operand pair(std::span<const Operand> words);

  /// What is known of a word: its bits from this one up are zero.
  int significant_bits(const Operand& word) const;
  Operand with_bits(const Operand& word, int bits);
  /// Whether a mask is known to have all of its bits alike.
  bool is_uniform(const Operand& mask) const { return mask.is_constant() || facts_[mask.id].uniform; }
  void set_uniform(const Operand& mask) { facts_[mask.id].uniform = true; }
  /// The mask of an `s_cmp`.
  Operand compare_scalars(const std::string& name, const Operand& a, const Operand& b);
  /// Sets SCC to whether any lane of the mask is on.
  void test(const Operand& mask);
  /// The sources of the pure instruction `name`, if one in this very region gave the word.
  std::optional<Operands> made_by(const Operand& word, std::string_view name) const;

  /// A loop's body or a branch's arm: until it is closed, instructions go there.
  void open(bool is_innermost_loop);
  std::vector<Instruction> close();
  void append(std::vector<Instruction> region);
  /// Grows with each instruction, and leaps where a region opens or closes.
  std::int64_t clock() const { return clock_; }
  /// The sum that M0 holds, if this region has set it.
  Operands& m0() { return scopes_.back().m0; }

  Code finish();

 private:
  using Key = std::tuple<Operands, std::string, std::string>;
  struct Scope {
    bool is_innermost_loop = false;
    std::vector<Instruction> instructions;
    std::map<Key, Operand> known;
    Operands m0;
  };
  struct Facts {
    int depth = 0, bits = 32;
    bool uniform = false;
    /// The pure instruction that gave it, or the `s_cmp` behind a mask.
    const Key* maker = nullptr;
    std::optional<Key> test;
  };

  int depth() const { return static_cast<int>(scopes_.size()) - 1; }
  /// The operand with this key, and whether the caller has yet to compute it in the scope given.
  std::pair<Operand, Scope*> find_or_reserve(Key key, File file, int words);
  void make_legal(std::string& name, Operands& sources);

  bool is_gfx950_;
  Code code_;
  std::vector<Facts> facts_;
  std::vector<Scope> scopes_;
  Operands incoming_;
  Location location_;
  int labels_ = 0;
  std::int64_t clock_ = 0;
};

/// Each register of an operand.
Operands words_of(const Operand& tuple);

/// Words that one operand names, and where in a list they start.
struct Run {
  int first = 0;
  Operand words;
};
std::vector<Run> runs_of(std::span<const Operand> words);

}  // namespace swell::backend::direct
