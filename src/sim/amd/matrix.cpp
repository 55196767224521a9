// Matrix instructions. The layouts are written out here from AMD's guides, and not taken from the compiler's
// tables, so that each checks the other.

#include <algorithm>
#include <cmath>

#include "formats/half.h"
#include "formats/numbers.h"
#include "sim/amd/numbers.h"
#include "support/text.h"

namespace swell::sim::amd {
namespace {

constexpr int kMaxSide = 32, kMaxElements = 2048, kScaleGroup = 32;

struct Shape {
  std::string_view name;
  int side, depth;
};

constexpr auto kShapes = std::to_array<Shape>({
    {"16x16x16", 16, 16},
    {"16x16x32", 16, 32},
    {"16x16x64", 16, 64},
    {"16x16x128", 16, 128},
    {"32x32x8", 32, 8},
    {"32x32x16", 32, 16},
    {"32x32x32", 32, 32},
    {"32x32x64", 32, 64},
});

/// A or B. Lane l holds row l % side of either, and a run of K that l / side chooses.
struct Factor {
  Operand data, scales;
  Type type;
  int scale_byte = 0;
  /// The value of each code of a type of at most 8 bits.
  std::vector<double> values;
};

/// A factor's numbers, at [k * side + row], and the rows that hold poison.
struct Decoded {
  std::array<double, kMaxElements> numbers;
  std::uint32_t poisoned_rows = 0;
};

struct Product {
  Shape shape;
  std::array<Factor, 2> factors;
  Operand addend, result;
  bool of_integers = false;

  void operator()(Wave& wave) const;
  void decode_factor(Wave& wave, const Factor& factor, Decoded& decoded) const;
  void scale_factor(Wave& wave, const Factor& factor, Decoded& decoded) const;
};

void Product::decode_factor(Wave& wave, const Factor& factor, Decoded& decoded) const {
  const int bits = factor.type.bits, per_word = 32 / bits, per_lane = shape.depth * shape.side / kLanes;
  // A lane's run is at most 16 bytes. One that holds 32 has a run in each half of K.
  const int run = std::min(per_lane, 128 / bits);
  for (int lane = 0; lane < kLanes; ++lane) {
    const int row = lane % shape.side;
    for (int first = 0; first < per_lane; first += per_word) {
      const Word word = wave.get_word(factor.data.first + first / per_word, lane);
      if (word.poison != 0) decoded.poisoned_rows |= 1U << row;
      const int k = first / run * (shape.depth / 2) + lane / shape.side * run + first % run;
      for (int i = 0; i < per_word; ++i) {
        const auto code = static_cast<std::uint16_t>(field(word.bits, i * bits, bits));
        decoded.numbers[(k + i) * shape.side + row] = bits <= 8 ? factor.values[code]
                                                      : factor.type.kind == Type::Kind::bf16
                                                          ? bf16_to_f32(code)
                                                          : f16_to_f32(code);
      }
    }
  }
}

/// Lane l holds the scale of row l % side for the group of K numbered l / side.
void Product::scale_factor(Wave& wave, const Factor& factor, Decoded& decoded) const {
  for (int lane = 0; lane < kLanes; ++lane) {
    const Value word = wave.get(factor.scales, lane);
    const int row = lane % shape.side, first = lane / shape.side * kScaleGroup;
    if (field(word.poison, 8 * factor.scale_byte, 8) != 0) decoded.poisoned_rows |= 1U << row;
    const double scale = decode_number(Scalar::e8m0, field(word.bits, 8 * factor.scale_byte, 8));
    for (int k = first; k < first + kScaleGroup; ++k) decoded.numbers[k * shape.side + row] *= scale;
  }
}

template <int kSide>
void multiply(const Decoded& left, const Decoded& right, int depth, double* sums) {
  for (int row = 0; row < kSide; ++row) {
    std::array<double, kSide> line{};
    for (int k = 0; k < depth; ++k) {
      const double factor = left.numbers[k * kSide + row];
      for (int column = 0; column < kSide; ++column)
        line[column] += factor * right.numbers[k * kSide + column];
    }
    std::ranges::copy(line, sums + row * kSide);
  }
}

void Product::operator()(Wave& wave) const {
  std::array<Decoded, 2> decoded;
  for (int i = 0; i < 2; ++i) {
    decode_factor(wave, factors[i], decoded[i]);
    if (factors[i].scales.is_register()) scale_factor(wave, factors[i], decoded[i]);
  }
  std::array<double, kMaxSide * kMaxSide> sums;
  (shape.side == 16 ? multiply<16> : multiply<32>)(decoded[0], decoded[1], shape.depth, sums.data());

  // All lanes take part, whatever EXEC says. Each holds one column, in runs of four rows.
  for (int lane = 0; lane < kLanes; ++lane) {
    std::array<Word, kMaxSide * kMaxSide / kLanes> words;
    for (int i = 0; i < result.count; ++i) {
      const int row = i / 4 * 8 + lane / shape.side * 4 + i % 4, column = lane % shape.side;
      const Word old = addend.is_register() ? wave.get_word(addend.first + i, lane)
                                            : Word{static_cast<std::uint32_t>(addend.integer), 0};
      const bool poisoned = (old.poison | field(decoded[0].poisoned_rows, row, 1) |
                             field(decoded[1].poisoned_rows, column, 1)) != 0;
      const auto sum = static_cast<float>(sums[row * shape.side + column] + std::bit_cast<float>(old.bits));
      const auto whole = of_integers ? static_cast<std::int32_t>(sums[row * shape.side + column]) : 0;
      words[i] = {of_integers ? old.bits + whole : std::bit_cast<std::uint32_t>(sum), poisoned ? ~0U : 0U};
    }
    for (int i = 0; i < result.count; ++i) wave.set_word(result.first + i, lane, words[i]);
  }
}

/// The type that cbsz or blgp names.
Type selected_type(std::int64_t code) {
  if (code != 0 && code != 1 && code != 4) throw Unsupported{"6-bit floats"};
  return parse_type(code == 0 ? "fp8" : code == 1 ? "bf8" : "fp4");
}

}  // namespace

Action bind_matrix(Instruction& instruction, const Chip& chip) {
  std::string_view name = instruction.name;
  const bool scaled = consume(name, "v_mfma_scale_f32_");
  const bool of_integers = consume(name, "v_mfma_i32_");
  if (!scaled && !of_integers && !consume(name, "v_mfma_f32_")) return {};
  const std::vector<std::string> words = split(name, '_');
  const auto* shape = std::ranges::find(kShapes, words[0], &Shape::name);
  if (shape == kShapes.end() || words.size() < 2 || words[1] == "xf32") return {};

  instruction.unit = Unit::matrix;
  Product product = {.shape = *shape, .of_integers = of_integers};
  product.result = instruction.write(instruction.operand(0));
  product.addend =
      resolve_constant(instruction.read(instruction.operand(3), Use::Role::accumulator), parse_type("f32"));
  const bool selects_types = words[1] == "f8f6f4";
  const unsigned low = scaled ? instruction.take_list("op_sel") : 0,
                 high = scaled ? instruction.take_list("op_sel_hi", 3) : 0;
  bool slow = false;
  for (int i = 0; i < 2; ++i) {
    Factor& factor = product.factors[i];
    factor.data = instruction.read(instruction.operand(1 + i));
    factor.type = selects_types ? selected_type(instruction.take_number(i == 0 ? "cbsz" : "blgp"))
                                : parse_type(i == 0 ? words[1] : words.back());
    if (scaled) factor.scales = instruction.read(instruction.operand(4 + i));
    if (factor.data.count * 32 * kLanes < shape->side * shape->depth * factor.type.bits ||
        (scaled && !factor.scales.is_vector())) {
      throw Unsupported{"a factor or a scale that is not in vector registers"};
    }
    factor.scale_byte = field(low, i, 1) + 2 * field(high, i, 1);
    for (int code = 0; factor.type.bits <= 8 && code < 1 << factor.type.bits; ++code) {
      factor.values.push_back(of_integers ? static_cast<std::int8_t>(code)
                                          : decode(factor.type, code, {.fnuz = chip.fnuz}));
    }
    slow = slow || (selects_types && factor.type.bits == 8);
  }
  instruction.traits.passes = shape->side / 4 * (slow ? 2 : 1);
  return product;
}

}  // namespace swell::sim::amd
