#include "sim/amd/wave.h"

#include "sim/shadow.h"

namespace swell::sim::amd {

Wave::Wave(const Program& code, DeviceMemory& device, Lds& shared, GlobalOrder& global_order,
           std::int64_t workgroup_number, int number)
    : program(code),
      memory(device),
      lds(shared),
      order(global_order),
      workgroup(workgroup_number),
      index(number),
      scratch(code.kernel.scratch_bytes * kLanes),
      vectors_(code.vgprs + code.agprs) {}

void Wave::set(const Operand& operand, int lane, Value value) {
  if (operand.first == kExec || operand.first == kExec + 1) known(value, "to choose its active lanes");
  for (int i = 0; i < operand.count; ++i) {
    set_word(operand.first + i, lane,
             {static_cast<std::uint32_t>(value.bits >> 32 * i),
              static_cast<std::uint32_t>(value.poison >> 32 * i)});
  }
}

void Wave::blame(int number) {
  const Origin& inherited = history[number].origin;
  origin = inherited.reader != nullptr ? inherited : Origin{current, "a register that nothing wrote"};
}

void Wave::report(const std::string& problem) const {
  fault_at(program.location_of(*current), "in {}, {} {}", name_of_wave(workgroup, index),
           program.describe(*current, false), problem);
}

void Wave::report_poison(const char* use) const {
  if (origin.reader == nullptr) fault("uses an undefined value {}", use);
  fault("uses an undefined value {}; it comes from {}, which read {}", use,
        origin.reader == current ? "this instruction" : program.describe(*origin.reader), origin.what);
}

void Wave::refuse(const std::string& what) const {
  fail_at(program.location_of(*current), "the emulator does not model {}, in {} of kernel {}", what,
          program.describe(*current, false), program.kernel.name);
}

void set_mode(Wave& wave, std::uint32_t mode) {
  if (field(mode, 0, 4) != 0) wave.refuse("rounding other than to nearest");
  wave.mode = mode;
}

}  // namespace swell::sim::amd
