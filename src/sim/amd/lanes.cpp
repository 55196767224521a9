// What moves values between lanes.

#include "sim/amd/lanes.h"

#include <bit>

#include "sim/amd/numbers.h"
#include "support/text.h"

namespace swell::sim::amd {
namespace {

constexpr int kRow = 16;

struct DppControl {
  std::string_view name;
  /// The lane that `lane` reads, or -1. `n` is the modifier's number.
  int (*source)(int lane, int n);
};

constexpr auto kDppControls = std::to_array<DppControl>({
    {"quad_perm", [](int lane, int n) { return lane / 4 * 4 + (n >> lane % 4 * 2 & 3); }},
    {"row_shl", [](int lane, int n) { return lane % kRow + n < kRow ? lane + n : -1; }},
    {"row_shr", [](int lane, int n) { return lane % kRow >= n ? lane - n : -1; }},
    {"row_ror", [](int lane, int n) { return lane / kRow * kRow + (lane + kRow - n) % kRow; }},
    {"wave_shl", [](int lane, int) { return lane + 1 < kLanes ? lane + 1 : -1; }},
    {"wave_shr", [](int lane, int) { return lane - 1; }},
    {"wave_rol", [](int lane, int) { return (lane + 1) % kLanes; }},
    {"wave_ror", [](int lane, int) { return (lane + kLanes - 1) % kLanes; }},
    {"row_mirror", [](int lane, int) { return lane ^ 15; }},
    {"row_half_mirror", [](int lane, int) { return lane ^ 7; }},
    {"row_bcast", [](int lane, int n) { return n == 15      ? lane / kRow * kRow - 1
                                               : lane >= 32 ? 31
                                                            : -1; }},
    {"row_newbcast", [](int lane, int n) { return lane / kRow * kRow + n; }},
});

/// The lane that `lane` reads, for ds_swizzle's pattern as LLVM prints it.
int swizzled(const std::string& pattern, int lane) {
  std::string_view text = pattern;
  if (!consume(text, "swizzle(")) throw Unsupported{"this swizzle"};
  const std::vector<std::string> words = split(text.substr(0, text.size() - 1), ',');
  const auto number = [&](int index) { return static_cast<int>(parse_integer(words.at(index))); };
  if (words[0] == "QUAD_PERM") return lane / 4 * 4 + number(1 + lane % 4);
  if (words[0] == "SWAP") return lane ^ number(1);
  if (words[0] == "REVERSE") return lane ^ (number(1) - 1);
  if (words[0] == "BROADCAST") return lane / number(1) * number(1) + number(2);
  if (words[0] != "BITMASK_PERM") throw Unsupported{"this swizzle"};
  // Five letters in quotes, the highest bit first: 0, 1, preserve or invert.
  for (int bit = 0; bit < 5; ++bit) {
    const char rule = words[1].at(5 - bit);
    if (rule == '0' || rule == '1') lane &= ~(1 << bit);
    if (rule == '1' || rule == 'i') lane ^= 1 << bit;
  }
  return lane;
}

using Lanes = std::array<Value, kLanes>;

/// Inactive lanes give zero.
Lanes active_values(Wave& wave, const Operand& operand) {
  Lanes values{};
  for_each_lane(wave.exec(), [&](int lane) { values[lane] = wave.get(operand, lane); });
  return values;
}

Action bind_swizzle(Instruction& instruction) {
  const Operand result = instruction.write(instruction.operand(0)),
                data = instruction.read(instruction.operand(1));
  const std::string pattern = instruction.take("offset").value_or("swizzle(BROADCAST,32,0)");
  std::array<int, kLanes> sources{};
  for (int lane = 0; lane < kLanes; ++lane) sources[lane] = swizzled(pattern, lane);
  return [=](Wave& wave) {
    const Lanes values = active_values(wave, data);
    for_each_lane(wave.exec(), [&](int lane) { wave.set(result, lane, values[sources[lane]]); });
  };
}

Action bind_permute(Instruction& instruction, bool pulls) {
  const Operand result = instruction.write(instruction.operand(0)),
                address = instruction.read(instruction.operand(1));
  const Operand data = instruction.read(instruction.operand(2));
  const std::int64_t offset = instruction.take_number("offset");
  return [=](Wave& wave) {
    const Lanes values = active_values(wave, data);
    Lanes moved{};
    for_each_lane(wave.exec(), [&](int lane) {
      const int other = field(wave.known(wave.get(address, lane), "to choose a lane") + offset, 2, 6);
      moved[pulls ? lane : other] = values[pulls ? other : lane];
    });
    for_each_lane(wave.exec(), [&](int lane) { wave.set(result, lane, moved[lane]); });
  };
}

/// Exchanges the first register's lanes that have bit `distance` with the second's that lack it; or, with a
/// distance of 0, the two registers.
Action bind_swap(Instruction& instruction, int distance) {
  instruction.traits.swaps_lanes = distance != 0;
  // These matter only to inactive lanes.
  instruction.take("bound_ctrl");
  instruction.take("fi");
  const Operand first = instruction.write(instruction.read(instruction.operand(0)));
  const Operand second = instruction.write(instruction.read(instruction.operand(1)));
  return [=](Wave& wave) {
    for_each_lane(wave.exec(), [&](int lane) {
      if (field(wave.exec(), lane ^ distance, 1) == 0) wave.refuse("a swap with an inactive lane");
      if ((lane & distance) != 0) return;
      const Value upper = wave.get(first, lane + distance);
      wave.set(first, lane + distance, wave.get(second, lane));
      wave.set(second, lane, upper);
    });
  };
}

Action bind_one_lane(Instruction& instruction, bool writes) {
  instruction.traits.names_lane = true;
  const Operand result = instruction.write(instruction.operand(0));
  const Operand data = resolve_constant(instruction.read(instruction.operand(1)), parse_type("b32"));
  const bool takes_first = instruction.operands.size() == 2;
  const Operand selector =
      takes_first ? Operand() : instruction.read(instruction.operand(2), Use::Role::lane_select);
  return [=](Wave& wave) {
    const int lane =
        (takes_first ? std::countr_zero(wave.exec()) : wave.known(wave.get(selector), "to choose a lane")) %
        kLanes;
    wave.set(result, writes ? lane : 0, wave.get(data, lane));
  };
}

}  // namespace

Dpp take_dpp(Instruction& instruction) {
  Dpp dpp;
  const std::int64_t rows = instruction.take_number("row_mask", 15),
                     banks = instruction.take_number("bank_mask", 15);
  dpp.reads_zero = instruction.take_flag("bound_ctrl");
  for (const DppControl& control : kDppControls) {
    if (!instruction.modifiers.contains(control.name)) continue;
    int number =
        static_cast<int>(control.name == "quad_perm" ? instruction.take_list(control.name, 0, 2) : 0);
    if (const std::string text = instruction.take(control.name).value_or(""); !text.empty())
      number = parse_integer(text);
    for (int lane = 0; lane < kLanes; ++lane) {
      dpp.sources[lane] = control.source(lane, number);
      dpp.enabled |= (field(rows, lane / kRow, 1) & field(banks, lane % kRow / 4, 1)) << lane;
    }
    return dpp;
  }
  throw Unsupported{"this DPP control"};
}

Action bind_lanes(Instruction& instruction, const Chip&) {
  const std::string& name = instruction.name;
  Action action;
  if (name == "v_readlane_b32" || name == "v_readfirstlane_b32") action = bind_one_lane(instruction, false);
  if (name == "v_writelane_b32") action = bind_one_lane(instruction, true);
  if (name == "v_swap_b32") action = bind_swap(instruction, 0);
  if (name == "v_permlane16_swap_b32") action = bind_swap(instruction, 16);
  if (name == "v_permlane32_swap_b32") action = bind_swap(instruction, 32);
  if (name == "ds_swizzle_b32") action = bind_swizzle(instruction);
  if (name == "ds_bpermute_b32" || name == "ds_permute_b32")
    action = bind_permute(instruction, name == "ds_bpermute_b32");
  if (!action) return {};
  instruction.unit = name.starts_with("ds_") ? Unit::lds : Unit::vector;
  if (instruction.unit == Unit::lds) instruction.queue = Queue::lds;
  return action;
}

}  // namespace swell::sim::amd
