#include <nlohmann/json.hpp>

#include "runtime/explain.h"

namespace swell::runtime {
namespace {

using Json = nlohmann::ordered_json;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json json_of(const std::vector<Explanation::Count>& all) {
  Json counts = Json::array();
  for (const Explanation::Count& count : all) {
    Json entry = {{"operation", count.operation}, {"count", count.count}};
    if (!count.memory.empty()) {
      entry["memory"] = count.memory;
      entry["bytes"] = count.bytes;
    }
    counts.push_back(entry);
  }
  return counts;
}

Json json_of(const Explanation::Loop& loop) {
  return {{"dim", loop.dim}, {"location", loop.location}, {"counts", json_of(loop.counts)}};
}

Json json_of(const Explanation::SteadyLoop& loop) {
  Json kinds = Json::object();
  for (const Explanation::Count& kind : loop.kinds) kinds[kind.operation] = kind.count;
  return {{"steps", loop.steps},
          {"kinds", kinds},
          {"others_per_matrix", loop.others_per_matrix},
          {"instructions", json_of(loop.instructions)}};
}

Json json_of(const Explanation& explanation) {
  Json loops = Json::array();
  for (const Explanation::Loop& loop : explanation.loops) loops.push_back(json_of(loop));
  return {{"kernel", explanation.kernel},
          {"target", explanation.target},
          {"schedule", explanation.schedule},
          {"threads", explanation.threads},
          {"shared_bytes", explanation.shared_bytes},
          {"workgroups", or_null(explanation.workgroups)},
          {"cluster", explanation.cluster},
          {"persistent", explanation.persistent},
          {"registers", or_null(explanation.registers)},
          {"spills", or_null(explanation.spill_bytes)},
          {"registers_source", explanation.registers_source},
          {"accumulator_registers", or_null(explanation.accumulator_registers)},
          {"scalar_registers", or_null(explanation.scalar_registers)},
          {"occupancy", or_null(explanation.occupancy)},
          {"steady_loop", explanation.steady_loop ? json_of(*explanation.steady_loop) : Json()},
          {"warnings", explanation.warnings},
          {"notes", explanation.notes},
          {"loops", loops}};
}

}  // namespace

std::string to_json(const Explanation& explanation) { return json_of(explanation).dump(2); }

}  // namespace swell::runtime
