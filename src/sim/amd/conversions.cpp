// v_cvt_pk_TO_FROM, v_cvt_scalef32_TO_FROM and v_cvt_scalef32_pk_TO_FROM, between floats.
// The scale and op_sel follow the pseudocode of the CDNA4 ISA guide, "Packed Convert".

#include <algorithm>
#include <cmath>

#include "sim/amd/form.h"
#include "support/text.h"

namespace swell::sim::amd {
namespace {

constexpr std::array<std::string_view, 6> kFloats = {"f32", "f16", "bf16", "fp8", "bf8", "fp4"};

/// Only the exponent of a scale counts, as an E8M0 number.
double scale_of(std::uint64_t bits) {
  const int exponent = field(bits, 23, 8);
  return exponent == 255 ? NAN : std::ldexp(1.0, exponent - 127);
}

}  // namespace

std::optional<Form> conversion_form(Instruction& instruction) {
  std::string_view name = instruction.name;
  if (!consume(name, "v_cvt_")) return std::nullopt;
  const bool scaled = consume(name, "scalef32_");
  const int count = consume(name, "pk_") ? 2 : 1;
  const std::vector<std::string> types = split(name, '_');
  const auto is_float = [](const std::string& type) { return std::ranges::count(kFloats, type) == 1; };
  if (types.size() != 2 || !std::ranges::all_of(types, is_float) || (!scaled && count == 1))
    return std::nullopt;
  const Type to = parse_type(types[0]), from = parse_type(types[1]);
  const bool narrows = to.bits < from.bits, two_sources = from.bits == 32;

  Operation operation = {{types[0]}, std::vector(two_sources ? 2 : 1, types[1]), SWELL_LANE(x)};
  if (scaled) {
    operation.sources.emplace_back("b32");
    operation.function =
        narrows ? Function(SWELL_LANE(x / scale_of(b))) : Function(SWELL_LANE(x * scale_of(b)));
  }
  Form form = apply_signature(instruction, operation);

  // op_sel's first bits pick a narrow source's field. Its last bits pick a narrow destination's.
  const unsigned picks = instruction.take_list("op_sel");
  const int source_field_bits = count * from.bits, result_field_bits = count * to.bits;
  int source_shift = narrows ? 0 : source_field_bits * field(picks, 0, source_field_bits == 8 ? 2 : 1);
  if (instruction.is_sdwa) {
    const std::string selector = instruction.take("src0_sel").value_or("DWORD");
    if (selector.starts_with("BYTE")) throw Unsupported{"a byte as the source of a packed conversion"};
    source_shift = selector == "WORD_1" ? 16 : 0;
  }
  int result_shift = 0;
  if (result_field_bits < 32) {
    result_shift = result_field_bits * (picks >> (result_field_bits == 8 ? 2 : operation.sources.size()));
    form.rest = Form::Rest::keep;
    instruction.traits.selects_destination = result_shift != 0;
  }

  const Computation whole = form.parts[0];
  form.parts.assign(count, whole);
  for (int i = 0; i < count; ++i) {
    Computation& part = form.parts[i];
    part.sources = {whole.sources[two_sources ? i : 0]};
    part.sources[0].shift = two_sources ? 0 : source_shift + i * from.bits;
    if (scaled) part.sources.push_back(whole.sources.back());
    part.shift = result_shift + i * to.bits;
  }
  return form;
}

}  // namespace swell::sim::amd
