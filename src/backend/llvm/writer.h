#pragma once

#include <fmt/core.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "ir/function.h"
#include "target/target.h"

namespace swell::backend::llvm {

/// A value of LLVM IR, and its type.
struct Typed {
  std::string type, name;

  std::string text() const { return type + " " + name; }
};

/// The text of a kernel's body, the declarations that it needs, and LLVM's value for each of ours.
class Writer {
 public:
  Writer(const ir::Function& function, const target::Target& target, bool accumulator_file)
      : function_(function),
        target_(target),
        accumulator_file_(accumulator_file),
        values_(function.values.size()) {}

  const ir::Function& function() const { return function_; }
  const target::Target& target() const { return target_; }
  const ir::Type& type(ir::ValueId value) const { return function_.type(value); }
  const Typed& value(ir::ValueId value) const { return values_[value]; }
  void define(ir::ValueId value, Typed typed) { values_[value] = std::move(typed); }

  /// The line of the instructions to come.
  void set_location(const Location& location);

  /// Appends an instruction that gives a value of `type`.
  template <class... Args>
  Typed compute(const std::string& type, fmt::format_string<const Args&...> format, const Args&... args) {
    Typed result{type, new_name()};
    line("{} = {}", result.name, fmt::vformat(format, fmt::make_format_args(args...)));
    return result;
  }
  template <class... Args>
  void line(fmt::format_string<const Args&...> format, const Args&... args) {
    text_ += fmt::format("  {}, !dbg !{}\n", fmt::vformat(format, fmt::make_format_args(args...)), location_);
  }
  /// Calls the intrinsic `llvm.NAME`. `suffix` follows the call.
  Typed call(const std::string& type, const std::string& name, const std::vector<Typed>& arguments,
             std::string_view suffix = "");
  /// `value` as `type`, by `instruction`, unless it has that type.
  Typed convert(const char* instruction, const Typed& value, const std::string& type);

  /// A vector whose elements are about to be taken. A sum in the accumulator file is held there until now, or
  /// LLVM would move all sums out at once.
  Typed opened(ir::ValueId vector);

  /// An expanded index as an integer of `bits` bits.
  Typed index(const Expr& expr, int bits = 32);

  std::string new_name() { return fmt::format("%v{}", ++names_); }
  std::string new_label() { return fmt::format("b{}", ++names_); }
  void start_block(const std::string& label);
  const std::string& block() const { return block_; }
  /// Where text that is known only later, such as a loop's phis, can be put.
  std::size_t mark() const { return text_.size(); }
  void insert(std::size_t mark, const std::string& text) { text_.insert(mark, text); }

  const std::string& body() const { return text_; }
  /// The intrinsics and the metadata. The kernel's own debug information is !kKernelMetadata.
  std::string declarations(const std::string& kernel) const;

 private:
  const ir::Function& function_;
  const target::Target& target_;
  bool accumulator_file_;
  /// The sums that this block has begun to take apart.
  std::map<ir::ValueId, Typed> opened_;
  std::vector<Typed> values_;
  std::string text_, block_ = "entry", lines_;
  std::set<std::string> intrinsics_;
  std::map<std::pair<std::string_view, int>, int> locations_;
  int names_ = 0, location_ = 0;
};

/// Fixed metadata: the kernel's debug information, and the scope of direct loads as a list.
inline constexpr int kKernelMetadata = 3, kDirectLoadScope = 6;

/// 8-bit floats are bytes.
std::string type_name(const ir::Type& type);

inline Typed i32(std::int64_t number) { return {"i32", std::to_string(number)}; }

/// Adds an f16 or bf16 to the one at a 64-bit global address, and gives what was there. Starts new blocks.
Typed print_half_atomic(Writer& out, const Typed& address, const Typed& value);

/// These two print the operation if it is of their kind.
bool print_arithmetic(Writer& writer, const ir::Op& op);
bool print_effect(Writer& writer, const ir::Op& op);

}  // namespace swell::backend::llvm
