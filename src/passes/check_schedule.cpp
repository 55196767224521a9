#include "passes/check_schedule.h"

#include <algorithm>

#include "passes/deal_work.h"
#include "passes/staging.h"
#include "support/error.h"

namespace swell::passes {
namespace {

/// The first buffer of the tensor with the name, or else the part with it.
std::optional<int> buffer_named(const ir::Function& function, const std::string& name) {
  const auto tensor = std::ranges::find(function.arguments, name, &ir::Argument::name);
  if (tensor != function.arguments.end()) return tensor->buffers.front();
  const auto part = std::ranges::find(function.buffers, name, &ir::Buffer::name);
  if (part == function.buffers.end()) return std::nullopt;
  return static_cast<int>(part - function.buffers.begin());
}

void check_stage(const ir::Function& function, const std::string& name,
                 const lang::Directive<Staging>& stage) {
  const auto& [staging, location] = stage;
  const std::optional<int> buffer = buffer_named(function, name);
  if (!buffer) {
    const bool named = std::ranges::any_of(function.values, [&](const ir::Value& value) {
      return value.name == name && value.type.kind == ir::Type::Kind::tile;
    });
    if (!named)
      fail_at(location, "kernel {} has no input, output or named value \"{}\" to stage", function.name, name);
    if (staging.by == Role::producer) {
      fail_at(location, "producers only copy, and \"{}\" is computed; stage the tensors that it reads", name);
    }
  } else if (function.buffers[*buffer].written) {
    if (staging.into != Memory::shared || staging.ahead != 0 || staging.by != Role::all) {
      fail_at(location, "{} is an output: it can only be staged in shared memory, by all waves and not ahead",
              name);
    }
  } else if (!function.is_read_only(*buffer)) {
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
        const bool is_cut = !schedule.divide.contains(dim.name());
        if (number < 0 || number >= lang::number_for(is_cut ? schedule.cut : schedule.divide, dim.name(), 0))
          fail_at(location, "there is no piece {} along {}; divide or cut it first", number, dim.name());
        if (is_cut && (work.kind == Work::Kind::copy || work.ahead != 0)) {
          fail_at(location, "{} is only cut along {}, so it is copied, and read ahead, in one piece",
                  work.tensor, dim.name());
        }
      }
      if (work.kind == Work::Kind::multiply) continue;
      const auto stage = schedule.stages.find(work.tensor);
      const std::optional<int> buffer = buffer_named(function, work.tensor);
      if (!buffer) fail_at(location, "kernel {} has no tensor \"{}\"", function.name, work.tensor);
      if (staged_name(function, schedule, *buffer) != work.tensor)
        fail_at(location, "{} travels with its tensor; stage it by its own name first", work.tensor);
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

void check_split_mode(const lang::Directives& schedule, const target::Target& target) {
  for (const auto& [name, parts] : schedule.split) {
    if (!schedule.cluster.empty())
      fail_at(parts.location, "a schedule cannot both split a sum and have clusters of tiles");
    if (schedule.reduction != Reduction::cluster) continue;
    if (parts.value > target.max_cluster || target.max_cluster == 1) {
      fail_at(parts.location, "a cluster of {} is more than the {} of {}; add the parts in order",
              parts.value, target.max_cluster, target.name);
    }
    if (schedule.persistent != 0)
      fail_at(parts.location, "a cluster that adds its parts cannot be persistent; add them in order");
  }
}

void check_stagger(const ir::Grid& grid, const lang::Directives& schedule, const target::Target& target) {
  const auto& [staggered, location] = schedule.stagger;
  if (!staggered) return;
  if (target.group_waves == 1) {
    if (schedule.phases.value.empty() || grid.waves % 2 != 0)
      fail_at(location, "to be staggered, a step needs phases, and an even number of waves");
  } else if (grid.waves % target.group_waves != 0 || grid.waves == target.group_waves || grid.teams > 1) {
    fail_at(location, "to be staggered on {}, the waves must be several groups of {}, and one team",
            target.name, target.group_waves);
  }
}

void check_groups(const ir::Function& function, const lang::Directives& schedule) {
  for (const auto& [name, tiles] : schedule.mirror) {
    if (schedule.cluster.contains(name) || !schedule.split.empty() || schedule.teams.value > 1)
      fail_at(tiles.location, "to be mirrored, {} must have no clusters, and the schedule no split or teams",
              name);
  }
  if (schedule.teams.value == 1) return;
  if (function.grid.persistent == 0)
    fail_at(schedule.teams.location, "teams take turns at the tiles of a persistent workgroup; make it one");
  for (const auto& [name, stage] : schedule.stages) {
    const std::optional<int> buffer = buffer_named(function, name);
    if (buffer && !function.buffers[*buffer].written && stage.value.into == Memory::shared &&
        stage.value.by != Role::producer)
      fail_at(stage.location, "teams share the ring of {}, so producers must fill it", name);
  }
}

}  // namespace

void check_schedule(ir::Function& function, const lang::Directives& schedule, const target::Target& target) {
  for (const auto& [name, stage] : schedule.stages) {
    check_stage(function, name, stage);
    check_engine(name, stage, target);
  }
  check_phases(function, schedule, target);
  check_split_mode(schedule, target);
  if (schedule.teams.value > 1 && target.copy_engine.is_counted())
    fail_at(schedule.teams.location,
            "{} has one barrier for all waves, and so no teams; stagger the waves instead", target.name);
  // Counted copies address their buffers with 32 bits.
  for (ir::Buffer& buffer : function.buffers) {
    if (buffer.small && target.copy_engine.is_counted()) buffer.max_span_bytes = ir::kSmallBufferBytes;
  }
  for (const lang::PerDim* numbers : {&schedule.cluster, &schedule.bands, &schedule.mirror}) {
    for (const auto& [name, directive] : *numbers) {
      if (!std::ranges::find(function.dimensions, name, &ir::Dimension::name)->on_grid) {
        fail_at(directive.location,
                "dimension {} is not spread over workgroups, so it has no clusters or bands, and no mirror",
                name);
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
  const int most = (target.max_waves - (has_producer ? target.group_waves : 0)) / schedule.teams.value;
  std::int64_t waves = schedule.waves.empty() ? target.schedulers : 1;
  for (const auto& [name, count] : schedule.waves) {
    waves *= count.value;
    if (waves > most)
      fail_at(count.location, "{} waves are more than the {} that {} has room for", waves, most, target.name);
  }
  function.grid.waves = static_cast<int>(waves);
  function.grid.lanes = target.lanes;
  function.grid.dependent = schedule.dependent_launch;
  function.grid.teams = schedule.teams.value;
  function.grid.persistent = std::max(schedule.persistent, splits_at_launch(schedule) ? 1 : 0);
  check_stagger(function.grid, schedule, target);
  check_groups(function, schedule);
}

}  // namespace swell::passes
