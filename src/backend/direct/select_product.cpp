#include <fmt/core.h>

#include <algorithm>

#include "backend/direct/selector.h"

namespace swell::backend::direct {
namespace {

/// The targets name their instructions as LLVM's intrinsics: "mfma.f32.16x16x16bf16.1k".
std::string mnemonic_of(std::string_view intrinsic, bool has_scales) {
  if (intrinsic.ends_with(".1k")) intrinsic.remove_suffix(3);
  std::string name = fmt::format("v_{}", intrinsic);
  std::ranges::replace(name, '.', '_');
  if (const std::size_t type = name.find_first_not_of("0123456789", name.rfind('x') + 1); name[type] != '_')
    name.insert(type, "_");
  if (!has_scales && name.starts_with("v_mfma_scale")) name.erase(name.find("_scale"), 6);
  return name;
}

std::string modifiers_of(const ir::Mfma& mfma, bool has_scales, bool names_types) {
  const auto [a, b] = mfma.scale_bytes;
  std::string text =
      has_scales ? fmt::format(" op_sel:[{},{},0] op_sel_hi:[{},{},0]", a % 2, b % 2, a / 2, b / 2) : "";
  for (std::size_t i = 0; names_types && i < 2; ++i) {
    if (mfma.types[i] != Scalar::e4m3)
      text += fmt::format(" {}:{}", i == 0 ? "cbsz" : "blgp", mfma.types[i] == Scalar::e5m2 ? 1 : 4);
  }
  return text;
}

}  // namespace

void select_product(Selector& selector, const ir::Op& op) {
  Emitter& out = selector.out;
  const auto& mfma = op.get<ir::Mfma>();
  const target::MatrixInstruction& matrix = selector.target.matrices[mfma.instruction];
  Operands sources;
  for (std::size_t i = 1; i < op.operands.size(); ++i) {
    sources.push_back(out.tuple(selector.words(op.operands[i]), File::vector));
    sources.back().either_file = i <= 2;
  }
  // The sum is updated in place, so that no result partly overlaps its addend.
  const Operands addend = selector.words(op.operands[0]);
  Operand sum = out.fresh(File::vector, static_cast<int>(addend.size()));
  const bool is_zero = std::ranges::all_of(addend, [](const Operand& word) { return word.is(0); });
  if (!is_zero) {
    for (const auto& [first, run] : runs_of(addend)) out.copy(sum.slice(first, run.count), run);
  }
  selector.define(op.result(), words_of(sum));
  sum.either_file = true;
  sources.insert(sources.begin() + 2, is_zero ? constant(0) : sum);
  const bool has_scales = op.operands.size() > 3;
  out.add(make(mnemonic_of(matrix.name, has_scales), {sum}, std::move(sources),
               modifiers_of(mfma, has_scales, !matrix.scales.a.empty())));
}

}  // namespace swell::backend::direct
