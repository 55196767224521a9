// Runs vector arithmetic over a wave's lanes.

#include "sim/amd/form.h"
#include "sim/amd/lanes.h"

namespace swell::sim::amd {
namespace {

struct VectorInstruction {
  Form form;
  std::optional<Dpp> dpp;
  /// v_cmpx.
  bool writes_exec = false;

  void operator()(Wave& wave) const;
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

void VectorInstruction::operator()(Wave& wave) const {
  const LaneMask active = wave.exec();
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
  if (bound.writes_exec) instruction.write(registers(kExec, 2));
  return bound;
}

}  // namespace swell::sim::amd
