// What the encodings allow: one literal in a scalar instruction; in a vector one, a single scalar register or
// literal (the constant bus), and a literal only as the first source of the short forms.
#include <algorithm>
#include <array>

#include "backend/direct/emitter.h"

namespace swell::backend::direct {
namespace {

/// A two-source instruction with a short form, and the one that takes its sources the other way round.
struct ShortForm {
  std::string_view name, swapped = name;
};

constexpr auto kShortForms = std::to_array<ShortForm>({
    {"v_add_u32"},
    {"v_sub_u32", "v_subrev_u32"},
    {"v_mul_u32_u24"},
    {"v_and_b32"},
    {"v_or_b32"},
    {"v_xor_b32"},
    {"v_lshlrev_b32", ""},
    {"v_lshrrev_b32", ""},
    {"v_ashrrev_i32", ""},
    {"v_min_i32"},
    {"v_min_u32"},
    {"v_max_i32"},
    {"v_max_u32"},
    {"v_add_f32"},
    {"v_sub_f32", "v_subrev_f32"},
    {"v_mul_f32"},
    {"v_min_f32"},
    {"v_max_f32"},
});

bool is_literal(const Operand& operand) { return operand.is_constant() && !is_inline(operand.bits); }

}  // namespace

Operands Emitter::scalar_sources(Operands sources) {
  if (sources.size() >= 2 && is_literal(sources[0]) && is_literal(sources[1]))
    sources[0] = tuple(words_of(sources[0]), File::scalar);
  return sources;
}

Operand Emitter::scalar(std::string name, Operands sources, int words) {
  return pure(make(std::move(name), {}, scalar_sources(std::move(sources))), File::scalar, words);
}

void Emitter::make_legal(std::string& name, Operands& sources) {
  const auto* form = std::ranges::find(kShortForms, name, &ShortForm::name);
  if (form != kShortForms.end() && !form->swapped.empty() && sources[0].is_per_lane() &&
      !sources[1].is_per_lane()) {
    std::swap(sources[0], sources[1]);
    name = form->swapped;
  }
  const bool takes_literal = sources.size() == 1 || (form != kShortForms.end() && sources[1].is_per_lane());
  std::optional<Operand> on_bus;
  if (name == "v_cndmask_b32") on_bus = sources.back();
  for (Operand& source : sources) {
    if (source.file != File::scalar && !is_literal(source)) continue;
    if (on_bus && source != on_bus) {
      source = in_vector(source);
      continue;
    }
    on_bus = source;
    if (is_literal(source) && !takes_literal) source = tuple(words_of(source), File::scalar);
  }
}

Operand Emitter::vector(std::string name, Operands sources, std::string modifiers, int words) {
  make_legal(name, sources);
  return pure(make(std::move(name), {}, std::move(sources), std::move(modifiers)), File::vector, words);
}

Operand Emitter::compare_lanes(std::string name, const Operand& a, const Operand& b) {
  Operands sources = {a, b};
  make_legal(name, sources);
  const Operand mask = fresh(File::scalar, 2);
  add(make(std::move(name), {mask}, std::move(sources)));
  return mask;
}

}  // namespace swell::backend::direct
