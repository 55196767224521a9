// Scalar arithmetic and loads.

#include "sim/amd/buffer.h"
#include "sim/amd/device_memory.h"
#include "sim/amd/form.h"

namespace swell::sim::amd {
namespace {

Value run(const Form& form, Wave& wave) {
  const Computation& part = form.parts[0];
  std::array<Value, 3> operands;
  for (std::size_t i = 0; i < part.sources.size(); ++i) operands[i] = wave.get(part.sources[i].operand);
  Value flag = form.reads_scc ? wave.scc : Value();
  const Value result = evaluate(part, operands, flag, 0, {});
  if (form.writes_scc) wave.scc = flag;
  if (form.tests_result) {
    const bool surely_nonzero = (result.bits & ~result.poison) != 0;
    wave.scc = {result.bits != 0 ? 1U : 0U, !surely_nonzero && result.poison != 0 ? 1U : 0U};
  }
  return result;
}

/// s_OP_saveexec_b64 is s_OP_b64 of its source and EXEC, into EXEC, whose old value goes to the destination.
Action bind_save_exec(Instruction& instruction, const Operation& operation) {
  const Operand exec = instruction.write(registers(kExec, 2));
  instruction.operands.push_back(exec);
  return [exec, form = apply_signature(instruction, operation)](Wave& wave) {
    const Value old = {wave.exec()};
    wave.set(exec, 0, run(form, wave));
    wave.set(form.destination, 0, old);
  };
}

}  // namespace

Action bind_scalar(Instruction& instruction, const Chip&) {
  constexpr std::string_view kSaveExec = "_saveexec";
  std::string name = instruction.name;
  const std::size_t marker = name.find(kSaveExec);
  if (marker != std::string::npos) name.erase(marker, kSaveExec.size());
  const std::optional<Operation> operation = name.starts_with("s_") ? find_operation(name) : std::nullopt;
  if (!operation) return {};
  if (marker != std::string::npos) return bind_save_exec(instruction, *operation);
  return [form = apply_signature(instruction, *operation)](Wave& wave) {
    wave.set(form.destination, 0, run(form, wave));
  };
}

Action bind_scalar_load(Instruction& instruction, const Chip&) {
  const bool is_buffer = instruction.name.starts_with("s_buffer_load_dword");
  if (!is_buffer && !instruction.name.starts_with("s_load_dword")) return {};
  instruction.unit = Unit::scalar_memory;
  instruction.queue = Queue::scalar_memory;
  instruction.take("glc");
  const Operand data = instruction.write(instruction.operand(0)),
                base = instruction.read(instruction.operand(1));
  const Operand offset = instruction.read(instruction.operand(2));
  const std::int64_t extra_offset = instruction.take_number("offset");
  return [=](Wave& wave) {
    const Buffer buffer =
        is_buffer ? read_descriptor(wave, base) : Buffer{wave.known(wave.get(base), "in an address")};
    const std::uint64_t start = wave.known(wave.get(offset), "in an address") + extra_offset;
    const std::uint64_t address = (buffer.base + start) & ~3ULL;
    for (int i = 0; i < data.count; ++i) {
      Payload payload;
      if (!is_buffer || start + 4 * i < buffer.range) {
        // Compilers widen scalar loads, so only the first byte must be a tensor's.
        if (i == 0) wave.memory.load(wave, 0, address, payload, 1, Coherence::plain);
        wave.memory.load(wave, 0, address + 4 * i, payload, 4, Coherence::plain, true);
      }
      to_registers(wave, data.first + i, 0, {}, payload);
    }
  };
}

}  // namespace swell::sim::amd
