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

/// Producers need an engine that signals; phases and short rings need copies that the waves count themselves.
void check_engine(const std::string& name, const lang::Directive<Staging>& stage,
                  const target::Target& target) {
  const auto& [staging, location] = stage;
  if (target.copy_engine.is_counted() && staging.by == Role::producer) {
    fail_at(location, "{} has no producer waves; stage {} by all waves", target.name, name);
  }
  if (!target.copy_engine.is_counted() && staging.slots != 0 && staging.slots <= staging.ahead) {
    fail_at(location, "on {}, {} needs {} slots to run {} steps ahead", target.name, name, staging.ahead + 1,
            staging.ahead);
  }
}

void check_phases(const ir::Function& function, const lang::Directives& schedule,
                  const target::Target& target) {
  const auto& [phases, location] = schedule.phases;
  if (!phases.empty() && !target.copy_engine.is_counted()) {
    fail_at(location, "{} orders its copies and products by itself, and takes no phases", target.name);
  }
  for (const std::vector<Work>& phase : phases) {
    for (const Work& work : phase) {
      for (const auto& [dim, number] : work.piece) {
        if (!schedule.divide.contains(dim.name()) || number < 0 ||
            number >= schedule.divide.at(dim.name()).value) {
          fail_at(location, "there is no piece {} along {}; divide it first", number, dim.name());
        }
      }
      if (work.kind == Work::Kind::multiply) continue;
      const auto stage = schedule.stages.find(work.tensor);
      if (std::ranges::find(function.arguments, work.tensor, &ir::Argument::name) ==
          function.arguments.end()) {
        fail_at(location, "kernel {} has no tensor \"{}\"", function.name, work.tensor);
      }
      const bool in_shared = stage != schedule.stages.end() && stage->second.value.into == Memory::shared;
      if ((work.kind == Work::Kind::copy || work.ahead != 0) &&
          (!in_shared || stage->second.value.ahead < work.ahead)) {
        fail_at(location,
                "to be copied, or read ahead, {} must be staged in shared memory at least as far ahead",
                work.tensor);
      }
    }
  }
}

}  // namespace

void check_schedule(ir::Function& function, const lang::Directives& schedule, const target::Target& target) {
  for (const auto& [name, stage] : schedule.stages) {
    check_stage(function, name, stage);
    check_engine(name, stage, target);
  }
  check_phases(function, schedule, target);
  // Counted copies address their buffers with 32 bits.
  for (ir::Buffer& buffer : function.buffers) {
    if (buffer.small && target.copy_engine.is_counted()) buffer.max_span_bytes = ir::kSmallBufferBytes;
  }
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
  const int most = target.max_waves - (has_producer ? target.group_waves : 0);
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
