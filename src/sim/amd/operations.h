#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "sim/amd/numbers.h"

// The arithmetic of one lane, for scalar and vector instructions alike, as rows of tables.

namespace swell::sim::amd {

/// What an operation sees. Its sources are a, b and c, extended to 64 bits, and x, y and z if they are
/// floats.
struct Inputs {
  std::uint64_t a, b, c;
  double x, y, z;
  /// In and out: SCC, or this lane's bit of a mask.
  bool flag;
  /// The bits of the first source.
  int width;
  int lane;
  /// A truth table, for those that have one.
  unsigned table;
};

/// An integer or a float, as the row's result type says.
struct Result {
  std::uint64_t integer = 0;
  double real = 0;

  Result(std::integral auto value) : integer(value) {}
  Result(std::floating_point auto value) : real(value) {}
};

using Function = Result (*)(Inputs&);

/// A row's function, from an expression in the members of Inputs.
#define SWELL_LANE(...)                                                           \
  [](Inputs& inputs) -> Result {                                                  \
    [[maybe_unused]] auto& [a, b, c, x, y, z, flag, width, lane, table] = inputs; \
    return __VA_ARGS__;                                                           \
  }

/// How far a poisoned bit of a source reaches.
enum class Flow : std::uint8_t {
  /// To the whole result.
  whole,
  /// To the bits that it can change, for operations that move and mask bits.
  bits,
  /// To the lowest bit that it can change, and all above.
  carries,
};

struct Row {
  /// Mnemonics, parted by spaces. Here and in the signature, T stands for each of `types`.
  std::string_view names, types;
  /// "RESULTS=SOURCES", in the order of the operands. Beside types there are, as results:
  ///   mask, scc  the flag;    nonzero  SCC tells if the result is not 0;    keep  the other half stays;
  /// and as sources:
  ///   mask, scc, vcc  the flag;    old  the destination's value.
  std::string_view signature;
  Function function;
  Flow flow = Flow::whole;
};

std::span<const Row> scalar_rows();
std::span<const Row> integer_rows();
std::span<const Row> float_rows();

/// A row for one mnemonic and type.
struct Operation {
  std::vector<std::string> results, sources;
  Function function = nullptr;
  Flow flow = Flow::whole;
  unsigned table = 0;
};

std::optional<Operation> find_operation(std::string_view name);

/// Some bits of an operand, as the source of a computation.
struct Source {
  Operand operand;
  Type type;
  /// The field that is read. If narrower than the type, it is extended as the operand says.
  int shift = 0, bits = 0;

  Source(const Operand& given, Type as, int first_bit = 0)
      : operand(resolve_constant(given, as)), type(as), shift(first_bit), bits(as.bits) {}
};

/// One number that an instruction computes, and the field of the destination that gets it.
struct Computation {
  Function function = nullptr;
  Flow flow = Flow::whole;
  unsigned table = 0;
  std::vector<Source> sources;
  Type type;
  int shift = 0;
  bool clamp = false;
  double multiplier = 1;
};

/// Computes for one lane from the whole of each source's operand. `flag` is read and written.
Value evaluate(const Computation& computation, std::span<const Value> operands, Value& flag, int lane,
               FloatMode mode);

}  // namespace swell::sim::amd
