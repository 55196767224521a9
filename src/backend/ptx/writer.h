#pragma once

#include <fmt/core.h>

#include <array>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/function.h"

namespace swell::backend::ptx {

/// The text of an entry's body, and the registers that hold each value.
class Writer {
 public:
  Writer(const ir::Function& function, bool with_lines)
      : function_(function), with_lines_(with_lines), registers_(function.values.size()) {}

  const ir::Function& function() const { return function_; }
  const ir::Type& type(ir::ValueId value) const { return function_.type(value); }

  /// Appends an instruction, given without its semicolon.
  template <class... Args>
  void line(fmt::format_string<const Args&...> format, const Args&... args) {
    text_ += "  " + fmt::vformat(format, fmt::make_format_args(args...)) + ";\n";
  }
  void raw(const std::string& text) { text_ += text; }
  /// Says where the next instructions come from, if lines are wanted.
  void locate(const Location& location);
  /// The directives that number the files of those lines.
  std::string files() const;
  std::string new_label() { return fmt::format("L{}", ++labels_); }

  /// A new register of 1 (a predicate), 16, 32 or 64 bits.
  std::string temporary(int bits);
  /// The value's registers, which are new on first use. Bytes are held zero-extended in 16 bits, and a pair
  /// of 16-bit elements in one register.
  const std::vector<std::string>& registers(ir::ValueId value);
  const std::string& reg(ir::ValueId value) { return registers(value).front(); }
  /// One register, or several in braces.
  std::string list(ir::ValueId value);
  void share_registers(ir::ValueId value, ir::ValueId with) { registers_[value] = registers(with); }
  /// The bits of the constants that have been printed.
  std::unordered_map<ir::ValueId, std::uint64_t>& constants() { return constants_; }
  /// Copies values as if all at once.
  void move(const std::vector<ir::ValueId>& to, const std::vector<ir::ValueId>& from);

  /// An expanded index as a register, or as a literal.
  std::string index(const Expr& expr, int bits = 32);
  /// An expanded address as "register+offset".
  std::string address(const Expr& expr, bool shared);
  /// "@predicate " for an operation with a mask.
  std::string predicate(const ir::Op& op) { return op.mask == ir::kNoValue ? "" : "@" + reg(op.mask) + " "; }

  /// Registers of f32 that a later operation may take as a short cut, and that ptxas drops if none does: for
  /// an e4m3 value the number that it was cast from, and for a bf16 value the same number.
  std::map<ir::ValueId, std::string> narrowed, widened;

  /// The declarations of all registers, then the instructions.
  std::string finish() const;

 private:
  const ir::Function& function_;
  bool with_lines_;
  std::vector<std::string> files_;
  Location location_;
  std::vector<std::vector<std::string>> registers_;
  std::unordered_map<ir::ValueId, std::uint64_t> constants_;
  std::array<int, 4> counts_ = {};
  int labels_ = 0;
  std::string text_;
};

/// The width of each of the registers that hold a value of the type.
int register_bits(const ir::Type& type);

/// ".pred", ".b16", ".b32" or ".b64".
std::string untyped(int bits);

/// These two print the operation if it is of their kind.
bool print_arithmetic(Writer& writer, const ir::Op& op);
bool print_effect(Writer& writer, const ir::Op& op);

/// The register that holds the address of the arena.
inline constexpr const char* kArena = "%arena";

}  // namespace swell::backend::ptx
