#include "sim/amd/program.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "sim/amd/wave.h"

namespace swell::sim::amd {
namespace {

constexpr Chip kGfx950 = {160 * 1024, false, 1}, kGfx942 = {64 * 1024, true, 0};

constexpr std::array kFamilies = {bind_control, bind_scalar_load, bind_scalar,        bind_lanes,
                                  bind_matrix,  bind_vector,      bind_vector_memory, bind_lds};

/// An Error's location outlives the program that it was found in.
std::string_view keep_for_ever(const std::string& name) {
  static std::mutex mutex;
  static std::set<std::string> names;
  const std::scoped_lock lock(mutex);
  return *names.insert(name).first;
}

Action bind(Instruction& instruction, const Chip& chip) {
  instruction.parse();
  for (const auto family : kFamilies) {
    Action action = family(instruction, chip);
    if (!action) continue;
    if (!instruction.modifiers.empty())
      throw Unsupported{"the modifier " + instruction.modifiers.begin()->first};
    if (instruction.unit != Unit::scalar && instruction.unit != Unit::scalar_memory) {
      instruction.read(registers(kExec, 2));
    }
    return action;
  }
  throw Unsupported{"the instruction " + instruction.name};
}

/// A register of the instruction that the descriptor does not allocate.
std::optional<int> unallocated_register(const Instruction& instruction, const Program& program) {
  for (const Operand& operand : instruction.operands) {
    const int last = operand.first + operand.count - 1;
    const int end =
        operand.first >= kFirstAccumulator ? kFirstAccumulator + program.agprs : kFirstVector + program.vgprs;
    if (operand.is_vector() && last >= end) return last;
  }
  return std::nullopt;
}

Action action_of(Instruction& instruction, const Program& program) {
  try {
    Action action = bind(instruction, program.chip);
    const std::optional<int> outside = unallocated_register(instruction, program);
    if (!outside) return action;
    return [outside](Wave& wave) {
      wave.fault("uses {}, but the kernel's descriptor allocates {} VGPRs and {} AGPRs",
                 register_name(*outside), wave.program.vgprs, wave.program.agprs);
    };
  } catch (const Unsupported& unsupported) {
    return [what = unsupported.what](Wave& wave) { wave.refuse(what); };
  }
}

}  // namespace

Program::Program(const amdgpu::CodeObject& object, const Launch& launch)
    : kernel(object.kernel(launch.kernel)),
      chip(object.chip() == "gfx950" ? kGfx950 : kGfx942),
      lines(amdgpu::read_lines(object)) {
  chip.as_strict_as_llvm = launch.as_strict_as_llvm;
  constexpr int kFileSize = 256;
  const int total = (field(kernel.descriptor.resources1, 0, 6) + 1) * 8;
  vgprs = std::min<int>(total, (field(kernel.descriptor.resources3, 0, 6) + 1) * 4);
  agprs = std::min(total - vgprs, kFileSize);
  for (amdgpu::Instruction& printed : amdgpu::disassemble(object)) {
    Instruction instruction{printed.address, printed.size_bytes, std::move(printed.text)};
    instruction.run = action_of(instruction, *this);
    instructions.push_back(std::move(instruction));
  }
}

const Instruction* Program::at(std::uint64_t address) const {
  const auto found = std::ranges::lower_bound(instructions, address, {}, &Instruction::address);
  return found != instructions.end() && found->address == address ? &*found : nullptr;
}

Location Program::location_of(const Instruction& instruction) const {
  const amdgpu::LineRow* row = amdgpu::line_at(lines, instruction.address);
  return row != nullptr ? Location(keep_for_ever(row->file), row->line) : Location();
}

std::string Program::describe(const Instruction& instruction, bool with_line) const {
  const std::string line = with_line ? to_string(location_of(instruction)) : "";
  return fmt::format("`{}` ({:#x}{}{})", instruction.text, instruction.address, line.empty() ? "" : ", ",
                     line);
}

}  // namespace swell::sim::amd
