#include "backend/ptx/writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "support/error.h"

namespace swell::backend::ptx {
namespace {

constexpr std::array<int, 4> kClassBits = {1, 16, 32, 64};
constexpr std::array<const char*, 4> kClassNames = {"%p", "%h", "%r", "%d"};

ir::ValueId symbol_of(const Expr& expr) {
  const std::optional<int> symbol = expr.variable_part().as_symbol();
  ensure(symbol.has_value(), "an index reached the printer unexpanded");
  return *symbol;
}

}  // namespace

int register_bits(const ir::Type& type) {
  if (type.element == Scalar::boolean) return 1;
  const int bits = 8 * byte_size(type.element);
  return bits >= 32 ? bits : 16 * type.width;
}

std::string untyped(int bits) { return bits == 1 ? ".pred" : fmt::format(".b{}", bits); }

void Writer::locate(const Location& location) {
  if (!with_lines_ || location.line == 0 ||
      (location.line == location_.line && location.file == location_.file))
    return;
  location_ = location;
  // PTX is ASCII.
  std::string file(location.file);
  std::ranges::replace_if(
      file,
      [](unsigned char letter) { return letter < ' ' || letter > '~' || letter == '"' || letter == '\\'; },
      '?');
  const auto number = std::ranges::find(files_, file) - files_.begin();
  if (number == std::ssize(files_)) files_.push_back(file);
  raw(fmt::format("  .loc {} {} 0 // {}:{}\n", number + 1, location.line, file, location.line));
}

std::string Writer::files() const {
  std::string text;
  for (std::size_t i = 0; i < files_.size(); ++i) text += fmt::format(".file {} \"{}\"\n", i + 1, files_[i]);
  return text;
}

std::string Writer::temporary(int bits) {
  const auto kind = std::ranges::find(kClassBits, bits) - kClassBits.begin();
  return fmt::format("{}{}", kClassNames[kind], counts_[kind]++);
}

const std::vector<std::string>& Writer::registers(ir::ValueId value) {
  std::vector<std::string>& names = registers_[value];
  const int count = byte_size(type(value).element) < 4 ? 1 : type(value).width;
  while (std::ssize(names) < count) names.push_back(temporary(register_bits(type(value))));
  return names;
}

std::string Writer::list(ir::ValueId value) {
  const std::vector<std::string>& names = registers(value);
  return names.size() == 1 ? names.front() : fmt::format("{{{}}}", fmt::join(names, ", "));
}

void Writer::move(const std::vector<ir::ValueId>& to, const std::vector<ir::ValueId>& from) {
  std::string second_half;
  for (std::size_t i = 0; i < to.size(); ++i) {
    const std::string kind = untyped(register_bits(type(to[i])));
    const bool overwritten = std::ranges::any_of(
        to, [&](ir::ValueId other) { return other != to[i] && reg(other) == reg(from[i]); });
    for (std::size_t part = 0; part < registers(to[i]).size(); ++part) {
      std::string source = registers(from[i])[part];
      if (source == registers(to[i])[part]) continue;
      if (overwritten) {
        const std::string saved = temporary(register_bits(type(to[i])));
        line("mov{} {}, {}", kind, saved, source);
        source = saved;
      }
      second_half += fmt::format("  mov{} {}, {};\n", kind, registers(to[i])[part], source);
    }
  }
  raw(second_half);
}

std::string Writer::index(const Expr& expr, int bits) {
  if (expr.is_constant()) return std::to_string(expr.constant());
  if (expr.constant() == 0) return reg(symbol_of(expr));
  std::string sum = temporary(bits);
  line("add.s{} {}, {}, {}", bits, sum, reg(symbol_of(expr)), expr.constant());
  return sum;
}

std::string Writer::address(const Expr& expr, bool shared) {
  std::string base = expr.is_constant() ? kArena : reg(symbol_of(expr));
  if (shared && !expr.is_constant()) {
    const std::string offset = std::exchange(base, temporary(32));
    line("add.s32 {}, {}, {}", base, offset, kArena);
  }
  return expr.constant() == 0 ? base : fmt::format("{}+{}", base, expr.constant());
}

std::string Writer::finish() const {
  std::string declarations = fmt::format("  .reg .b32 {};\n", kArena);
  for (std::size_t kind = 0; kind < counts_.size(); ++kind) {
    if (counts_[kind] > 0)
      declarations +=
          fmt::format("  .reg {} {}<{}>;\n", untyped(kClassBits[kind]), kClassNames[kind], counts_[kind]);
  }
  return declarations + "\n" + text_;
}

}  // namespace swell::backend::ptx
