#include "passes/check_schedule.h"

#include <algorithm>

#include "support/error.h"

namespace swell::passes {
namespace {

void check_stage(const ir::Function& function, const std::string& name,
                 const lang::Directive<Staging>& stage) {
  const auto& [staging, location] = stage;
  const auto argument = std::ranges::find(function.arguments, name, &ir::Argument::name);
  if (argument == function.arguments.end()) {
    const bool named = std::ranges::any_of(function.values, [&](const ir::Value& value) {
      return value.name == name && value.type.kind == ir::Type::Kind::tile;
    });
    if (!named)
      fail_at(location, "kernel {} has no input, output or named value \"{}\" to stage", function.name, name);
    if (staging.by == Role::producer) {
      fail_at(location, "producers only copy, and \"{}\" is computed; stage the tensors that it reads", name);
    }
  } else if (function.buffers[argument->buffers.front()].written) {
    if (staging.into != Memory::shared || staging.ahead != 0 || staging.by != Role::all) {
      fail_at(location, "{} is an output: it can only be staged in shared memory, by all waves and not ahead",
              name);
    }
  } else if (!function.is_read_only(argument->buffers.front())) {
    fail_at(location, "{} cannot be staged, because an output may overlap it", name);
  }
}

}  // namespace

void check_schedule(ir::Function& function, const lang::Directives& schedule, const target::Target& target) {
  for (const auto& [name, stage] : schedule.stages) check_stage(function, name, stage);
  for (const lang::PerDim* numbers : {&schedule.cluster, &schedule.bands}) {
    for (const auto& [name, directive] : *numbers) {
      if (!std::ranges::find(function.dimensions, name, &ir::Dimension::name)->on_grid) {
        fail_at(directive.location,
                "dimension {} is not spread over workgroups, so it has no clusters or bands", name);
      }
    }
  }
  for (const auto& [name, size] : schedule.cluster) {
    if (size.value > target.max_cluster) {
      fail_at(size.location, "a cluster of {} is more than the {} of {}", size.value, target.max_cluster,
              target.name);
    }
    function.grid.cluster = static_cast<int>(size.value);
  }
  const bool has_producer = std::ranges::any_of(
      schedule.stages, [](const auto& stage) { return stage.second.value.by == Role::producer; });
  const int most = target.max_waves - (has_producer ? target.matrix.waves : 0);
  std::int64_t waves = schedule.waves.empty() ? target.schedulers : 1;
  for (const auto& [name, count] : schedule.waves) {
    waves *= count.value;
    if (waves > most)
      fail_at(count.location, "{} waves are more than the {} that {} has room for", waves, most, target.name);
  }
  function.grid.waves = static_cast<int>(waves);
  function.grid.lanes = target.lanes;
  function.grid.persistent = schedule.persistent;
}

}  // namespace swell::passes
