#include "random_schedule.h"

#include <map>

#include "common/kernels.h"
#include "common/numbers.h"
#include "common/portable.h"

namespace swell::test {
namespace {

Staging random_staging(Dice& dice, bool is_read) {
  const int kind = dice.below(is_read ? 5 : 2);
  return {kind == 0 ? Memory::registers : Memory::shared, is_read ? dice.below(4) : dice.pick({0, 0, 1, 2}),
          kind >= 3 ? Role::producer : Role::all};
}

Schedule tiles_for_products(Dice& dice) {
  const bool along_m = dice.one_in(2);
  const Dim &rows = along_m ? M : N, &columns = along_m ? N : M;
  const int row_waves = dice.pick({4, 4, 4, 4, 4, 8, 8, 2}), column_waves = dice.pick({1, 1, 1, 2});
  const int depth_waves = row_waves == 8 ? 1 : dice.pick({1, 1, 1, 2});
  Schedule schedule;
  schedule.tile({{rows, 16 * row_waves * dice.pick({1, 1, 1, 1, 2})},
                 {columns, column_waves * dice.pick({8, 16, 16, 24, 32, 64})},
                 {K, depth_waves * dice.pick({16, 32, 32, 48, 64, 64, 128})}});
  schedule.waves({{rows, row_waves}, {columns, column_waves}, {K, depth_waves}});
  return schedule;
}

Schedule any_tiles(Dice& dice) {
  Schedule schedule;
  for (const Dim& dim : {M, N, K}) schedule.tile({{dim, dice.pick({3, 4, 7, 8, 12, 16, 16, 32, 40, 64})}});
  if (dice.one_in(4)) schedule.tile({{dice.pick<Dim>({M, N, K}), 1}});
  return schedule.waves({{M, dice.pick({1, 2, 3, 4, 8})}});
}

std::map<std::string, Array> results_of(const CompiledKernel& compiled, const Device& device,
                                        const Trial& trial) {
  std::map<std::string, Array> outputs = trial.outputs;
  Arguments arguments = trial.inputs;
  arguments.insert(outputs.begin(), outputs.end());
  compiled.run(device, arguments);
  return outputs;
}

}  // namespace

void add_random_split(Dice& dice, Schedule& schedule, const Trial& trial, bool has_clusters) {
  if (!trial.has_one_sum || !dice.one_in(2)) return;
  std::vector reductions = {Reduction::ordered, Reduction::stream};
  if (has_clusters) reductions.push_back(Reduction::cluster);
  // Only f32 holds every partial sum exactly.
  if (trial.outputs.begin()->second.type() == f32) reductions.push_back(Reduction::atomic);
  schedule.split(K, dice.pick({2, 3, 4, 7}), dice.pick(reductions));
}

Schedule random_schedule(Dice& dice, const Trial& trial) {
  Schedule schedule = trial.has_products ? tiles_for_products(dice) : any_tiles(dice);
  const Staging common = random_staging(dice, true);
  for (const auto& [name, tensor] : trial.inputs) {
    if (!dice.one_in(5)) schedule.stage({name}, dice.one_in(2) ? common : random_staging(dice, true));
  }
  for (const std::string& name : trial.named) {
    if (dice.one_in(2)) schedule.stage({name}, random_staging(dice, false));
  }
  for (const auto& [name, array] : trial.outputs) {
    if (dice.one_in(2)) schedule.stage({name});
  }
  if (dice.one_in(5)) schedule.cut(K, 2);
  if (dice.one_in(4)) schedule.cut(dice.pick<Dim>({M, N}), dice.pick({2, 4}));
  if (dice.one_in(2)) schedule.persistent().teams(dice.one_in(3) ? 2 : 1);
  if (dice.one_in(3)) {
    schedule.cluster(dice.pick<Dim>({M, N}), dice.pick({2, 2, 3, 4}));
  } else {
    add_random_split(dice, schedule, trial, true);
  }
  if (dice.one_in(4)) schedule.unroll(K, dice.pick({2, 3}));
  if (dice.one_in(4)) schedule.bands(dice.pick<Dim>({M, N}), dice.pick({2, 3}));
  return schedule.overlap_products(dice.one_in(2)).coalesce(!dice.one_in(8)).linearize(!dice.one_in(8));
}

std::optional<CompiledKernel> try_random_schedule(Dice& dice, const Trial& trial, const Device& device) {
  return try_schedule(
      dice, trial, is_amd(device) ? random_amd_schedule(dice, trial) : random_schedule(dice, trial), device);
}

std::optional<CompiledKernel> try_schedule(Dice& dice, const Trial& trial, const Schedule& schedule,
                                           const Device& device) {
  JitOptions options;
  for (const Dim& dim : {M, N, K}) {
    if (dice.one_in(3)) options.dynamic.push_back(dim);
  }
  SCOPED_TRACE(to_string(schedule));
  Arguments arguments = trial.inputs;
  arguments.insert(trial.outputs.begin(), trial.outputs.end());
  const JitKernel jit(trial.kernel, schedule, options);
  std::optional<CompiledKernel> compiled;
  try {
    compiled = jit.variant(device.target(), arguments);
    const auto expected = results_of(jit.variant("cpu", arguments), Device::open("cpu"), trial);
    for (const auto& [name, actual] : results_of(*compiled, device, trial)) {
      EXPECT_TRUE(trial.tolerance == 0 ? same_bits(actual, expected.at(name))
                                       : close_to(actual, expected.at(name), trial.tolerance))
          << name;
    }
  } catch (const Error& error) {
    EXPECT_TRUE(!compiled && error.kind() == Error::Kind::bad_input) << error.what();
  }
  return compiled;
}

}  // namespace swell::test
