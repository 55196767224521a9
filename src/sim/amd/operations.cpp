#include "sim/amd/operations.h"

#include <algorithm>
#include <cmath>

#include "support/text.h"

namespace swell::sim::amd {
namespace {

constexpr int kMaxSources = 3;
using Fields = std::array<std::uint64_t, kMaxSources>;

std::string with_type(std::string text, const std::string& type) {
  for (std::size_t place = 0; (place = text.find('T')) != std::string::npos;) text.replace(place, 1, type);
  return text;
}

std::map<std::string, Operation, std::less<>> expand_rows() {
  std::map<std::string, Operation, std::less<>> operations;
  for (const std::span<const Row> rows : {scalar_rows(), integer_rows(), float_rows()}) {
    for (const Row& row : rows) {
      for (const std::string& type : split(row.types, ' ')) {
        const std::vector<std::string> sides = split(with_type(std::string(row.signature), type), '=');
        for (const std::string& name : split(row.names, ' ')) {
          operations[with_type(name, type)] = {split(sides[0], ' '), split(sides[1], ' '), row.function,
                                               row.flow};
        }
      }
    }
  }
  return operations;
}

/// A condition's place here is its truth table: a bit each for less, equal, greater and unordered.
constexpr std::array<std::string_view, 16> kConditions = {
    "f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "tru"};

template <class T>
bool holds(unsigned table, T left, T right) {
  return field(table, left < right ? 0 : left == right ? 1 : left > right ? 2 : 3, 1) != 0;
}

std::optional<Operation> find_comparison(std::string_view name) {
  const std::vector<std::string> words = split(name, '_');
  if (words.size() != 4 || !words[1].starts_with("cmp")) return std::nullopt;
  const auto* found = std::ranges::find(kConditions, words[2] == "ne"  ? "lg"
                                                     : words[2] == "t" ? "tru"
                                                                       : words[2]);
  if (found == kConditions.end()) return std::nullopt;
  const std::string& type = words[3];
  Function function = SWELL_LANE(flag = holds(table, a, b));
  if (type[0] == 'i') function = SWELL_LANE(flag = holds<std::int64_t>(table, a, b));
  if (type[0] == 'f') function = SWELL_LANE(flag = holds(table, x, y));
  return Operation{{words[0] == "s" ? "scc" : "mask"},
                   {type, words[1] == "cmpk" ? type.substr(0, 1) + "16" : type},
                   function,
                   Flow::whole,
                   static_cast<unsigned>(found - kConditions.begin())};
}

std::uint64_t select(const Source& source, std::uint64_t whole) {
  const std::uint64_t bits = field(whole, source.shift, source.bits);
  return field(source.operand.sign_extend ? sign_extend(bits, source.bits) : bits, 0, source.type.bits);
}

std::uint64_t finish(const Computation& computation, Result result, FloatMode mode) {
  const Type type = computation.type;
  if (type.is_float()) {
    const double value = result.real * computation.multiplier;
    return encode(type, computation.clamp ? (value > 0 ? std::min(value, 1.0) : 0) : value, mode);
  }
  if (computation.clamp) {
    const bool is_signed = type.kind == Type::Kind::signed_integer;
    const auto largest = static_cast<std::int64_t>(low_bits(type.bits - (is_signed ? 1 : 0)));
    result.integer = std::clamp<std::int64_t>(result.integer, is_signed ? -largest - 1 : 0, largest);
  }
  return field(result.integer, 0, type.bits);
}

std::uint64_t compute(const Computation& computation, Fields fields, bool& flag, int lane, FloatMode mode) {
  std::array<double, kMaxSources> reals{};
  for (std::size_t i = 0; i < computation.sources.size(); ++i) {
    const Source& source = computation.sources[i];
    const std::uint64_t sign = 1ULL << (source.type.bits - 1);
    if (source.operand.absolute) fields[i] &= ~sign;
    if (source.operand.negate) fields[i] ^= sign;
    if (source.type.is_float()) reals[i] = decode(source.type, fields[i], mode);
    if (source.type.kind == Type::Kind::signed_integer) fields[i] = sign_extend(fields[i], source.type.bits);
  }
  Inputs inputs = {fields[0], fields[1],        fields[2], reals[0],
                   reals[1],  reals[2],         flag,      computation.sources[0].type.bits,
                   lane,      computation.table};
  const Result result = computation.function(inputs);
  flag = inputs.flag;
  return finish(computation, result, mode);
}

}  // namespace

std::optional<Operation> find_operation(std::string_view name) {
  static const auto operations = expand_rows();
  const auto found = operations.find(name);
  return found != operations.end() ? found->second : find_comparison(name);
}

Value evaluate(const Computation& computation, std::span<const Value> operands, Value& flag, int lane,
               FloatMode mode) {
  Fields fields{}, poisons{};
  unsigned poisoned = flag.poison != 0 ? 1U << kMaxSources : 0;
  for (std::size_t i = 0; i < computation.sources.size(); ++i) {
    fields[i] = select(computation.sources[i], operands[i].bits);
    if (operands[i].poison != 0) poisons[i] = select(computation.sources[i], operands[i].poison);
    if (poisons[i] != 0) poisoned |= 1U << i;
  }
  const bool flag_in = flag.bits != 0;
  bool flag_out = flag_in;
  Value result = {compute(computation, fields, flag_out, lane, mode)};
  flag = {flag_out ? 1U : 0U, poisoned != 0 ? 1U : 0U};
  if (poisoned == 0) return result;
  const std::uint64_t all = low_bits(computation.type.bits);
  if (computation.flow == Flow::whole || computation.clamp) return {result.bits, all};

  // Each choice of all zeros or all ones for each source's poison shows which bits depend on it.
  if (computation.flow == Flow::bits) flag.poison = 0;
  for (unsigned ones = 0; ones < 2U << kMaxSources; ++ones) {
    if ((ones & ~poisoned) != 0) continue;
    Fields trial{};
    for (int i = 0; i < kMaxSources; ++i)
      trial[i] = field(ones, i, 1) != 0 ? fields[i] | poisons[i] : fields[i] & ~poisons[i];
    bool trial_flag = field(poisoned, kMaxSources, 1) != 0 ? field(ones, kMaxSources, 1) != 0 : flag_in;
    result.poison |= compute(computation, trial, trial_flag, lane, mode) ^ result.bits;
    if (trial_flag != flag_out) flag.poison = 1;
  }
  if (computation.flow == Flow::carries) result.poison = (result.poison | -result.poison) & all;
  return result;
}

}  // namespace swell::sim::amd
