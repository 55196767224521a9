#include "sim/amd/instruction.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <numbers>

#include "support/text.h"

namespace swell::sim::amd {
namespace {

using Kind = Operand::Kind;

struct NamedRegister {
  std::string_view name;
  int first, count;
};

constexpr auto kNamedRegisters = std::to_array<NamedRegister>({
    {"vcc", kVcc, 2},
    {"vcc_lo", kVcc, 1},
    {"vcc_hi", kVcc + 1, 1},
    {"m0", kM0, 1},
    {"exec", kExec, 2},
    {"exec_lo", kExec, 1},
    {"exec_hi", kExec + 1, 1},
});

bool unwrap(std::string_view& text, std::string_view open, char close) {
  if (!text.ends_with(close) || !consume(text, open)) return false;
  text.remove_suffix(1);
  return true;
}

bool is_digit(char character) { return std::isdigit(static_cast<unsigned char>(character)) != 0; }

/// The first register and how many, or a count of 0.
std::pair<int, int> parse_registers(std::string_view text) {
  const auto* named = std::ranges::find(kNamedRegisters, text, &NamedRegister::name);
  if (named != kNamedRegisters.end()) return {named->first, named->count};
  const std::size_t file = std::string_view("sva").find(text[0]);
  if (file == std::string_view::npos || text.size() < 2) return {};
  const int base = std::array{0, kFirstVector, kFirstAccumulator}[file];
  text.remove_prefix(1);
  if (is_digit(text[0])) return {base + parse_integer(text), 1};
  if (!unwrap(text, "[", ']')) return {};
  const std::vector<std::string> ends = split(text, ':');
  return {base + parse_integer(ends.front()), parse_integer(ends.back()) - parse_integer(ends.front()) + 1};
}

Operand parse_operand(std::string_view text) {
  Operand operand{.kind = Kind::other, .text = std::string(text)};
  operand.sign_extend = unwrap(text, "sext(", ')');
  operand.negate = unwrap(text, "neg(", ')') || (text.size() > 1 && !is_digit(text[1]) && consume(text, "-"));
  operand.absolute = unwrap(text, "|", '|');
  unwrap(text, "lit(", ')');
  std::tie(operand.first, operand.count) = parse_registers(text);
  if (operand.count > 0) {
    operand.kind = Kind::registers;
  } else if (text == "off") {
    operand.kind = Kind::off;
  } else if (text.find('.') != std::string_view::npos) {
    operand.kind = Kind::inline_real;
    std::from_chars(text.begin(), text.end(), operand.real);
    // LLVM prints 1 / (2 pi) with too few digits to read back.
    if (text == "0.15915494") operand.real = std::numbers::inv_pi / 2;
  } else if (is_digit(text[0]) || text[0] == '-') {
    operand.kind = text.starts_with("0x") ? Kind::literal : Kind::inline_integer;
    operand.integer = parse_integer(text);
  }
  return operand;
}

/// Splits at the spaces outside parentheses.
std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  int depth = 0;
  for (std::size_t begin = 0, i = 0; i <= text.size(); ++i) {
    if (i == text.size() || (text[i] == ' ' && depth == 0)) {
      if (i > begin) words.push_back(text.substr(begin, i - begin));
      begin = i + 1;
    } else {
      depth += (text[i] == '(' ? 1 : 0) - (text[i] == ')' ? 1 : 0);
    }
  }
  return words;
}

}  // namespace

bool consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::int64_t parse_integer(std::string_view text) {
  std::string_view digits = text;
  const bool negative = consume(digits, "-");
  const int base = consume(digits, "0x") ? 16 : 10;
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  if (error != std::errc() || end != digits.end()) throw Unsupported{"the number " + std::string(text)};
  return static_cast<std::int64_t>(negative ? -value : value);
}

std::string register_name(int number) {
  for (const NamedRegister& named : kNamedRegisters) {
    if (named.first == number && named.count == 1) return std::string(named.name);
  }
  if (number >= kFirstAccumulator) return 'a' + std::to_string(number - kFirstAccumulator);
  return number >= kFirstVector ? 'v' + std::to_string(number - kFirstVector) : 's' + std::to_string(number);
}

Operand registers(int first, int count) { return {Kind::registers, first, count}; }

void Instruction::parse() {
  const std::vector<std::string_view> words = words_of(text);
  if (words.empty()) throw Unsupported{"these bytes, which are no instruction"};
  name = words[0];
  is_sdwa = name.ends_with("_sdwa");
  traits.dpp = name.ends_with("_dpp");
  if (is_sdwa || traits.dpp || name.ends_with("_e32") || name.ends_with("_e64")) name.erase(name.rfind('_'));

  // Commas part the operands, and modifiers follow the last.
  bool expects_operand = name != "s_waitcnt" && name != "buffer_inv" && name != "buffer_wbl2";
  for (std::size_t i = 1; i < words.size(); ++i) {
    std::string_view word = words[i];
    if (expects_operand) {
      expects_operand = word.ends_with(',');
      operands.push_back(parse_operand(word.substr(0, word.size() - (expects_operand ? 1 : 0))));
      continue;
    }
    const std::string_view key = word.substr(0, word.find_first_of(":("));
    word.remove_prefix(key.size());
    if (!consume(word, ":")) unwrap(word, "(", ')');
    modifiers.emplace(key, word);
  }
}

std::optional<std::string> Instruction::take(std::string_view modifier) {
  const auto found = modifiers.find(modifier);
  if (found == modifiers.end()) return std::nullopt;
  return std::move(modifiers.extract(found).mapped());
}

std::int64_t Instruction::take_number(std::string_view modifier, std::int64_t otherwise) {
  const std::optional<std::string> value = take(modifier);
  return value ? parse_integer(*value) : otherwise;
}

unsigned Instruction::take_list(std::string_view modifier, unsigned otherwise, int bits_each) {
  const std::optional<std::string> value = take(modifier);
  if (!value) return otherwise;
  unsigned packed = 0;
  for (int shift = 0; const std::string& entry : split(value->substr(1, value->size() - 2), ',')) {
    packed |= parse_integer(entry) << shift;
    shift += bits_each;
  }
  return packed;
}

Operand Instruction::read(const Operand& operand, Use::Role role) {
  if (operand.kind == Kind::other) throw Unsupported{"the operand " + operand.text};
  if (operand.is_register()) reads.push_back({operand.first, operand.count, role});
  return operand;
}

Operand Instruction::write(const Operand& operand) {
  if (!operand.is_register()) throw Unsupported{"the destination " + operand.text};
  writes.push_back({operand.first, operand.count});
  return operand;
}

const Operand& Instruction::operand(std::size_t index) const {
  if (index >= operands.size()) throw Unsupported{"this form of " + name};
  return operands[index];
}

}  // namespace swell::sim::amd
