#include "runtime/bounds_report.h"

#include <cstring>
#include <optional>

#include "support/error.h"

namespace swell::runtime {
namespace {

struct BadIndex {
  std::vector<std::int64_t> order;
  const ir::Probe* probe = nullptr;
  std::int64_t index = 0;
};

std::optional<BadIndex> first_bad_index(const ir::Function& function, const Journal& journal) {
  std::optional<BadIndex> first;
  for (std::size_t log = 0; log < journal.size(); ++log) {
    const ir::Probe& probe = function.probes[function.logs[log].probe];
    if (probe.kind != ir::Probe::Kind::index) continue;
    for_each_run(function, journal, log, [&](const Run& run) {
      BadIndex bad{order_of(function, probe, run.keys), &probe};
      bad.order.push_back(run.first);
      std::memcpy(&bad.index, run.words, sizeof bad.index);
      if (!first || bad.order < first->order) first = std::move(bad);
    });
  }
  return first;
}

[[noreturn]] void report_index(const ir::Function& tiles, const Call& call, const BadIndex& bad) {
  const ir::Probe& probe = *bad.probe;
  std::string workgroup = "the workgroup";
  for (std::size_t i = 0; i < probe.origins.size(); ++i) {
    const ir::Dimension& dimension = tiles.dimensions[probe.origins[i]];
    workgroup += fmt::format(" {} tile {} of {}", i == 0 ? "with" : "and", bad.order[i] / dimension.tile,
                             dimension.name);
  }
  const Shape& shape =
      probe.buffer == ir::kSharedMemory ? probe.shape : call.launch.buffers[probe.buffer].shape;
  fault_at(probe.location, "in {}, {} is outside '{}': the index along axis {} is {}, and the shape is {}",
           workgroup, ir::info(probe.access).name, probe.label, probe.axis, bad.index, to_string(shape));
}

[[noreturn]] void report_address(const ir::Function& function, const Call& call, const ir::Probe& probe,
                                 std::int64_t offset) {
  const std::string access =
      fmt::format("{} of {} bytes at byte {}", ir::info(probe.access).name, probe.bytes, offset);
  if (probe.buffer == ir::kSharedMemory) {
    fault_at(probe.location, "{} is outside the workgroup's {} bytes of shared memory", access,
             function.grid.shared_bytes);
  }
  const ArrayView& view = call.launch.buffers[probe.buffer];
  fault_at(probe.location, "{} of '{}' is outside its elements: it is {}{} with strides {}", access,
           probe.label, to_string(view.type), to_string(view.shape), to_string(view.strides));
}

}  // namespace

void report_bounds(const Program& program, const Call& call, const Journal& journal) {
  const ir::Function& function = program.function();
  if (const std::optional<BadIndex> bad = first_bad_index(function, journal))
    report_index(program.tile, call, *bad);
  for (std::size_t log = 0; log < journal.size(); ++log) {
    if (journal[log].finding != 0)
      report_address(function, call, function.probes[function.logs[log].probe],
                     (journal[log].finding - 1) / 2);
  }
}

}  // namespace swell::runtime
