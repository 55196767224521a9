// Runs vector arithmetic over a wave's lanes.

#include <algorithm>

#include "sim/amd/form.h"
#include "sim/amd/lanes.h"

namespace swell::sim::amd {
namespace {

struct VectorInstruction {
  Form form;
  std::optional<Dpp> dpp;
  /// v_cmpx.
  bool writes_exec = false;
  /// Whether it makes one whole word from whole words, with no modifier.
  bool is_plain = false;

  void operator()(Wave& wave) const;
  /// A shorter way for a plain instruction in all lanes. It does nothing, and says so, if it would read
  /// poison.
  bool run_plainly(Wave& wave) const;
  /// The destination's new value. `first_lane` gives the first source, which is zero if that is -1.
  Value compute(Wave& wave, int lane, int first_lane, Value& flag) const;
};

Value VectorInstruction::compute(Wave& wave, int lane, int first_lane, Value& flag) const {
  Value result = form.rest == Form::Rest::keep ? wave.get(form.destination, lane) : Value();
  for (const Computation& part : form.parts) {
    std::array<Value, 3> operands;
    if (first_lane >= 0) operands[0] = wave.get(part.sources[0].operand, first_lane);
    for (std::size_t i = 1; i < part.sources.size(); ++i)
      operands[i] = wave.get(part.sources[i].operand, lane);
    const Value value = evaluate(part, operands, flag, lane, {wave.mode, wave.program.chip.fnuz});
    const std::uint64_t mask = low_bits(form.part_bits) << part.shift;
    const auto insert = [&](std::uint64_t whole, std::uint64_t bits) -> std::uint64_t {
      if (form.rest == Form::Rest::sign_extend) return sign_extend(bits, form.part_bits) << part.shift;
      return (whole & ~mask) | (bits << part.shift & mask);
    };
    result = {insert(result.bits, value.bits), insert(result.poison, value.poison)};
  }
  return result;
}

bool has_plain_form(const Form& form) {
  const Computation& part = form.parts.front();
  const auto is_word = [](const Source& source) {
    const Operand& operand = source.operand;
    return source.bits == 32 && source.type.bits == 32 && source.shift == 0 && !operand.negate &&
           !operand.absolute && !operand.sign_extend && operand.count <= 1;
  };
  return form.parts.size() == 1 && form.part_bits == 32 && part.type.bits == 32 && part.shift == 0 &&
         !part.clamp && part.multiplier == 1 && form.rest == Form::Rest::zero &&
         form.destination.is_vector() && form.destination.count == 1 && !form.flags_out.is_register() &&
         std::ranges::all_of(part.sources, is_word);
}

bool VectorInstruction::run_plainly(Wave& wave) const {
  const Computation& part = form.parts.front();
  const FloatMode mode = {wave.mode, wave.program.chip.fnuz};
  const Value flags = wave.get(form.flags_in);
  std::array<std::array<std::uint64_t, kLanes>, 3> integers{};
  std::array<std::array<double, kLanes>, 3> reals{};
  std::uint64_t poison = flags.poison;
  for (std::size_t i = 0; i < part.sources.size(); ++i) {
    const Source& source = part.sources[i];
    const Word uniform = source.operand.is_register()
                             ? wave.word(source.operand.first, 0)
                             : Word{static_cast<std::uint32_t>(source.operand.integer), 0};
    const Word* words = source.operand.is_vector() ? &wave.word(source.operand.first, 0) : nullptr;
    const bool is_signed = source.type.kind == Type::Kind::signed_integer;
    for (int lane = 0; lane < kLanes; ++lane) {
      const Word word = words != nullptr ? words[lane] : uniform;
      integers[i][lane] = is_signed ? sign_extend(word.bits, 32) : word.bits;
      poison |= word.poison;
    }
    for (int lane = 0; source.type.is_float() && lane < kLanes; ++lane)
      reals[i][lane] = decode(source.type, integers[i][lane], mode);
  }
  if (poison != 0) return false;
  Word* results = &wave.word(form.destination.first, 0);
  const bool is_real = part.type.is_float();
  for (int lane = 0; lane < kLanes; ++lane) {
    Inputs inputs = {integers[0][lane],
                     integers[1][lane],
                     integers[2][lane],
                     reals[0][lane],
                     reals[1][lane],
                     reals[2][lane],
                     field(flags.bits, lane, 1) != 0,
                     32,
                     lane,
                     part.table};
    const Result result = part.function(inputs);
    results[lane] = {
        static_cast<std::uint32_t>(is_real ? encode(part.type, result.real, mode) : result.integer), 0};
  }
  return true;
}

void VectorInstruction::operator()(Wave& wave) const {
  const LaneMask active = wave.exec();
  if (is_plain && active == ~LaneMask{0} && run_plainly(wave)) return;
  const Value flags_in = wave.get(form.flags_in);
  LaneMask written = dpp ? active & dpp->enabled : active;
  std::array<Value, kLanes> results;
  Value flags_out;
  for_each_lane(written, [&](int lane) {
    int first_lane = dpp ? dpp->sources[lane] : lane;
    if (first_lane >= 0 && field(active, first_lane, 1) == 0) first_lane = -1;
    if (first_lane < 0 && !dpp->reads_zero) {
      written &= ~only_lane(lane);
      return;
    }
    Value flag = {field(flags_in.bits, lane, 1), field(flags_in.poison, lane, 1)};
    results[lane] = compute(wave, lane, first_lane, flag);
    flags_out.bits |= flag.bits << lane;
    flags_out.poison |= flag.poison << lane;
  });
  for_each_lane(written, [&](int lane) { wave.set(form.destination, lane, results[lane]); });
  wave.set(form.flags_out, 0, flags_out);
  if (writes_exec) wave.set(registers(kExec, 2), 0, flags_out);
}

}  // namespace

Action bind_vector(Instruction& instruction, const Chip&) {
  std::optional<Form> form = instruction.name.starts_with("v_") ? vector_form(instruction) : std::nullopt;
  if (!form) return {};
  instruction.unit = Unit::vector;
  VectorInstruction bound = {std::move(*form), std::nullopt, instruction.name.starts_with("v_cmpx_")};
  if (instruction.traits.dpp) bound.dpp = take_dpp(instruction);
  bound.is_plain = !bound.dpp && !bound.writes_exec && has_plain_form(bound.form);
  if (bound.writes_exec) instruction.write(registers(kExec, 2));
  return bound;
}

}  // namespace swell::sim::amd
