#include "sim/amd/form.h"

#include <algorithm>
#include <cmath>

namespace swell::sim::amd {
namespace {

using Rest = Form::Rest;

constexpr std::array<std::string_view, 7> kTranscendentals = {"v_exp_",  "v_log_", "v_rcp_", "v_rsq_",
                                                              "v_sqrt_", "v_sin_", "v_cos_"};

/// The first bit and the width of the field that an SDWA selector names.
std::pair<int, int> take_selector(Instruction& instruction, const std::string& modifier) {
  const std::string value = instruction.take(modifier).value_or("DWORD");
  std::string_view text = value;
  const int bits = consume(text, "BYTE_") ? 8 : consume(text, "WORD_") ? 16 : 32;
  return {bits == 32 ? 0 : bits * parse_integer(text), bits};
}

void apply_sdwa(Instruction& instruction, Form& form) {
  Computation& part = form.parts[0];
  for (std::size_t i = 0; i < std::min<std::size_t>(part.sources.size(), 2); ++i) {
    std::tie(part.sources[i].shift, part.sources[i].bits) =
        take_selector(instruction, fmt::format("src{}_sel", i));
  }
  std::tie(part.shift, form.part_bits) = take_selector(instruction, "dst_sel");
  const std::string unused = instruction.take("dst_unused").value_or("UNUSED_PAD");
  instruction.traits.selects_destination = form.part_bits < 32;
  form.rest = Rest::zero;
  if (form.part_bits < 32 && unused != "UNUSED_PAD")
    form.rest = unused == "UNUSED_SEXT" ? Rest::sign_extend : Rest::keep;
}

/// op_sel picks the half of each 16-bit source, and then that of the destination.
void apply_halves(Instruction& instruction, Form& form) {
  Computation& part = form.parts[0];
  const unsigned halves = instruction.take_list("op_sel");
  for (std::size_t i = 0; i <= part.sources.size(); ++i) {
    if (field(halves, i, 1) == 0) continue;
    const bool is_source = i < part.sources.size();
    if ((is_source ? part.sources[i].type : part.type).bits != 16)
      throw Unsupported{"op_sel on a whole register"};
    (is_source ? part.sources[i].shift : part.shift) = 16;
  }
  instruction.traits.selects_destination = part.shift != 0;
  if (part.shift != 0) form.rest = Rest::keep;
}

/// Does the operation twice, on the halves that op_sel and op_sel_hi pick.
void apply_packing(Instruction& instruction, Form& form) {
  form.parts.push_back(form.parts[0]);
  form.rest = Rest::zero;
  form.parts[1].shift = form.part_bits;
  for (int half = 0; half < 2; ++half) {
    const unsigned picks =
        half == 0 ? instruction.take_list("op_sel") : instruction.take_list("op_sel_hi", ~0U);
    const unsigned negations = instruction.take_list(half == 0 ? "neg_lo" : "neg_hi");
    for (int i = 0; Source& source : form.parts[half].sources) {
      source.shift = form.part_bits * field(picks, i, 1);
      source.operand.negate = field(negations, i++, 1) != 0;
    }
  }
}

Form packed_move(Instruction& instruction) {
  Form form = apply_signature(instruction, {{"b32"}, {"b32", "b32"}, SWELL_LANE(a), Flow::bits});
  const unsigned picks = instruction.take_list("op_sel");
  instruction.take("op_sel_hi");
  form.parts.push_back(form.parts[0]);
  for (int half = 0; half < 2; ++half) {
    Computation& part = form.parts[half];
    part.sources = {Source(part.sources[half].operand, part.type, 32 * field(picks, half, 1))};
    part.shift = 32 * half;
  }
  return form;
}

/// An f32 fma whose sources are f16 where op_sel_hi says so.
Form mixed_fma(Instruction& instruction) {
  Operation operation = *find_operation("v_fma_f32");
  const unsigned narrow = instruction.take_list("op_sel_hi"), picks = instruction.take_list("op_sel");
  for (int i = 0; i < 3; ++i) operation.sources[i] = field(narrow, i, 1) != 0 ? "f16" : "f32";
  operation.function = SWELL_LANE(std::fmaf(x, y, z));
  if (instruction.name.ends_with("f16")) operation.results[0] = "f16";
  Form form = apply_signature(instruction, operation);
  for (int i = 0; i < 3; ++i) form.parts[0].sources[i].shift = 16 * field(narrow & picks, i, 1);
  form.parts[0].shift = instruction.name == "v_fma_mixhi_f16" ? 16 : 0;
  return form;
}

std::optional<Form> tabled_form(Instruction& instruction) {
  std::string_view name = instruction.name;
  const bool packed = consume(name, "v_pk_");
  std::optional<Operation> operation = find_operation(packed ? "v_" + std::string(name) : instruction.name);
  if (!operation) return std::nullopt;
  if (name.starts_with("v_bitop3")) operation->table = instruction.take_number("bitop3");
  Form form = apply_signature(instruction, *operation);
  (packed ? apply_packing : instruction.is_sdwa ? apply_sdwa : apply_halves)(instruction, form);
  return form;
}

}  // namespace

Form apply_signature(Instruction& instruction, const Operation& operation) {
  Form form;
  Computation part = {operation.function, operation.flow, operation.table};
  std::size_t next = 0;
  for (const std::string& result : operation.results) {
    if (result == "mask") {
      form.flags_out = instruction.write(instruction.operand(next++));
    } else if (result == "scc" || result == "nonzero") {
      (result == "scc" ? form.writes_scc : form.tests_result) = true;
    } else if (result == "keep") {
      if (part.type.bits < 32) form.rest = Rest::keep;
    } else {
      part.type = parse_type(result);
      form.destination = instruction.write(instruction.operand(next++));
    }
  }
  for (const std::string& source : operation.sources) {
    const Use::Role role = part.sources.size() == 2 ? Use::Role::accumulator : Use::Role::plain;
    if (source == "mask") {
      form.flags_in = instruction.read(instruction.operand(next++));
    } else if (source == "vcc") {
      form.flags_in = instruction.read(registers(kVcc, 2), Use::Role::scale_flag);
    } else if (source == "scc") {
      form.reads_scc = true;
    } else if (source == "old") {
      part.sources.emplace_back(instruction.read(form.destination, role), part.type);
    } else {
      part.sources.emplace_back(instruction.read(instruction.operand(next++), role), parse_type(source));
    }
  }
  if (next != instruction.operands.size()) throw Unsupported{"this form of " + instruction.name};
  form.part_bits = part.type.bits;
  form.parts = {std::move(part)};
  return form;
}

std::optional<Form> vector_form(Instruction& instruction) {
  const std::string& name = instruction.name;
  std::optional<Form> form;
  if (name == "v_pk_mov_b32") {
    form = packed_move(instruction);
  } else if (name.starts_with("v_fma_mix")) {
    form = mixed_fma(instruction);
  } else {
    form = tabled_form(instruction);
  }
  if (!form) form = conversion_form(instruction);
  if (!form) return std::nullopt;

  const bool clamp = instruction.take_flag("clamp");
  const double multiplier =
      static_cast<double>(instruction.take_number("mul", 1)) / instruction.take_number("div", 1);
  for (Computation& part : form->parts) {
    if (!part.type.is_float() && (multiplier != 1 || (clamp && part.type.bits > 32)))
      throw Unsupported{"this output modifier"};
    part.clamp = clamp;
    part.multiplier = multiplier;
  }
  instruction.traits.dot = name.starts_with("v_dot");
  instruction.traits.transcendental =
      std::ranges::any_of(kTranscendentals, [&](std::string_view start) { return name.starts_with(start); });
  return form;
}

}  // namespace swell::sim::amd
