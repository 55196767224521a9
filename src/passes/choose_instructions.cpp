#include "passes/choose_instructions.h"

#include <algorithm>
#include <array>

#include "passes/reindex.h"
#include "support/error.h"

namespace swell::passes {
namespace {

using ir::kNoValue;
using ir::Opcode;
using ir::ValueId;
using target::kScaleBlock;

constexpr std::uint64_t kUnitScale = 127;

/// An operand as one instruction or another would take it.
struct Source {
  ValueId data = kNoValue, scales = kNoValue;
  /// What is left to apply to the sum.
  ValueId factor = kNoValue;
};
using Sources = std::array<Source, 2>;

class Chooser {
 public:
  Chooser(ir::Function& function, const lang::Directives& schedule, const target::Target& target)
      : function_(function), schedule_(schedule), target_(target), reindexer_(function) {}

  void run() {
    ir::rewrite(function_, [this](ir::Op& op, ir::Builder& builder) {
      if (op.code == Opcode::mma) choose(op, builder);
      builder.add(std::move(op));
    });
    reindexer_.finish();
    ir::walk(function_.body, [](ir::Op& op) {
      if (op.code == Opcode::widened)
        op = {.code = Opcode::broadcast,
              .operands = {op.operands.front()},
              .results = op.results,
              .location = op.location};
    });
  }

 private:
  Scalar type_of(const Source& source) const { return function_.type(source.data).element; }

  Source wide_source(ValueId operand) const {
    const ir::Op* parts = reindexer_.original(operand, Opcode::scaled);
    return parts == nullptr ? Source{operand}
                            : Source{parts->operands.front(), kNoValue, parts->operands.back()};
  }

  /// What the operand was widened from, if hardware would read that as the kernel does.
  std::optional<Source> narrow_source(const ir::Op& product, const Source& wide) const {
    const ir::Op* parts = reindexer_.original(wide.data, Opcode::widened);
    if (parts == nullptr) return std::nullopt;
    Source source{parts->operands[1], kNoValue, wide.factor};
    if (parts->operands.size() == 2) return source;
    source.scales = parts->operands[2];
    const bool is_fp4 = type_of(source) == Scalar::u8;
    // The factor of FP4 only undoes the quarter that its widened value is.
    if (is_fp4) source.factor = kNoValue;
    const int dim = product.get<ir::Product>().dim;
    const std::size_t rank = function_.type(wide.data).axes.size();
    const bool fits = function_.type(source.data).axes.size() == rank &&
                      function_.type(source.scales).axes.size() == rank &&
                      (parts->indices.front() - reindexer_.local_position(dim)) % kScaleBlock == 0 &&
                      product.indices.front() % kScaleBlock == 0 &&
                      reindexer_.is_constant_in_blocks(source.scales, dim, kScaleBlock) &&
                      (!is_fp4 || reindexer_.is_constant_in_blocks(source.data, dim, 2));
    return fits ? std::optional(source) : std::nullopt;
  }

  /// The first instruction that takes the sources, by preference one that each piece of a wave's share of
  /// the step is a multiple of.
  std::optional<int> find(const ir::Op& product, const Sources& sources, bool must_fit) const {
    const ir::Dimension& summed = function_.dimensions[product.get<ir::Product>().dim];
    const std::int64_t pieces =
        lang::number_for(schedule_.waves, summed.name, 1) * lang::number_for(schedule_.cut, summed.name, 1);
    int rows = schedule_.instruction_rows.value;
    if (rows == 0) rows = target_.matrices.front().rows;
    const auto found = std::ranges::find_if(target_.matrices, [&](const target::MatrixInstruction& matrix) {
      const auto takes = [&](const Source& source) {
        return matrix.operand(type_of(source)) != nullptr &&
               (source.scales == kNoValue || !matrix.scales.a.empty());
      };
      return matrix.rows == rows && !(matrix.short_sums && schedule_.accumulate == Accumulate::exact) &&
             std::ranges::all_of(sources, takes) && (!must_fit || summed.tile % (pieces * matrix.depth) == 0);
    });
    return found == target_.matrices.end() ? std::nullopt
                                           : std::optional<int>(found - target_.matrices.begin());
  }

  /// One element for each `count` along the summed dimension.
  ValueId coarse(ir::Builder& builder, ValueId value, int dim, int count) {
    const int new_dim = reindexer_.smaller_dim(dim, count);
    return reindexer_.at(builder, value, dim, new_dim, reindexer_.local_position(new_dim) * count);
  }

  void use_narrow(ir::Op& product, const Sources& sources, ir::Builder& builder) {
    const int dim = product.get<ir::Product>().dim;
    const bool has_scales = sources[0].scales != kNoValue || sources[1].scales != kNoValue;
    for (std::size_t i = 0; i < 2; ++i) {
      const auto& [data, scales, factor] = sources[i];
      ValueId operand = type_of(sources[i]) == Scalar::u8 ? coarse(builder, data, dim, 2) : data;
      if (factor != kNoValue)
        operand =
            builder.add({Opcode::scaled, {operand, factor}}, {Scalar::f32, function_.type(operand).axes});
      product.operands[i] = operand;
      if (!has_scales) continue;
      product.operands.insert(product.operands.end() - 1, scales == kNoValue
                                                              ? builder.constant({Scalar::u8}, kUnitScale)
                                                              : coarse(builder, scales, dim, kScaleBlock));
    }
  }

  [[noreturn]] void refuse(const ir::Op& product, Scalar type) const {
    const auto& [rows, location] = schedule_.instruction_rows;
    const bool has_rows =
        std::ranges::find(target_.matrices, rows, &target::MatrixInstruction::rows) != target_.matrices.end();
    if (rows != 0 && !has_rows) {
      fail_at(location, "{} has no matrix instruction of {} rows; ask for {}", target_.name, rows,
              target_.matrices.front().rows);
    }
    fail_at(product.location, "{} has no matrix instruction for {}; cast the operands to bf16 or f16",
            target_.name, to_string(type));
  }

  void choose(ir::Op& product, ir::Builder& builder) {
    const Sources wide = {wide_source(product.operands[0]), wide_source(product.operands[1])};
    const std::optional<Source> a = narrow_source(product, wide[0]), b = narrow_source(product, wide[1]);
    std::optional<int> instruction = a && b ? find(product, {*a, *b}, true) : std::nullopt;
    if (instruction) {
      use_narrow(product, {*a, *b}, builder);
      if (target_.matrices[*instruction].short_sums) {
        function_.note(product.location,
                       schedule_.accumulate == Accumulate::fast
                           ? "the 8-bit products keep 14 bits of the whole sum"
                           : "the 8-bit products keep 14 bits of each 128 terms, which are added in f32");
      }
    } else {
      if (const std::optional<int> deeper = a && b ? find(product, {*a, *b}, false) : std::nullopt) {
        function_.note(
            product.location,
            fmt::format(
                "the operands are widened to 16 bits, because a wave's share of a step is no multiple of {}",
                target_.matrices[*deeper].depth));
      }
      instruction = find(product, wide, true);
      if (!instruction) instruction = find(product, wide, false);
      if (!instruction) refuse(product, type_of(wide[0]));
    }
    product.get<ir::Product>().instruction = *instruction;
  }

  ir::Function& function_;
  const lang::Directives& schedule_;
  const target::Target& target_;
  Reindexer reindexer_;
};

}  // namespace

void choose_instructions(ir::Function& function, const lang::Directives& schedule,
                         const target::Target& target) {
  Chooser(function, schedule, target).run();
}

}  // namespace swell::passes
