// Schedules. The directives are grouped by what they take, so that a new one is a line in a table.

#include <map>

#include "bindings.h"
#include "support/error.h"

namespace swell::python {
namespace {

void set_numbers(Schedule& schedule, const std::string& name, const Numbers& numbers) {
  using Directive = Schedule& (Schedule::*)(const std::vector<DimValue>&, Location);
  static const std::map<std::string, Directive> kDirectives = {{"tile", &Schedule::tile},
                                                               {"waves", &Schedule::waves}};
  (schedule.*kDirectives.at(name))(values_of(numbers), here());
}

void set_along(Schedule& schedule, const std::string& name, const std::string& dim, int count) {
  using Directive = Schedule& (Schedule::*)(const Dim&, int, Location);
  static const std::map<std::string, Directive> kDirectives = {{"cut", &Schedule::cut},
                                                               {"divide", &Schedule::divide},
                                                               {"cluster", &Schedule::cluster},
                                                               {"bands", &Schedule::bands},
                                                               {"unroll", &Schedule::unroll}};
  (schedule.*kDirectives.at(name))(Dim(dim), count, here());
}

void set_count(Schedule& schedule, const std::string& name, int count) {
  static const std::map<std::string, Schedule& (Schedule::*)(int, Location)> kDirectives = {
      {"instruction", &Schedule::instruction},
      {"persistent", &Schedule::persistent},
      {"teams", &Schedule::teams}};
  (schedule.*kDirectives.at(name))(count, here());
}

void set_flag(Schedule& schedule, const std::string& name, bool on) {
  static const std::map<std::string, Schedule& (Schedule::*)(bool)> kDirectives = {
      {"interleave", &Schedule::interleave},
      {"prioritize_products", &Schedule::prioritize_products},
      {"spread_over_dies", &Schedule::spread_over_dies},
      {"overlap_products", &Schedule::overlap_products},
      {"defer_products", &Schedule::defer_products},
      {"drain", &Schedule::drain},
      {"dependent_launch", &Schedule::dependent_launch},
      {"coalesce", &Schedule::coalesce},
      {"linearize", &Schedule::linearize}};
  (schedule.*kDirectives.at(name))(on);
}

void split(Schedule& schedule, const std::string& dim, int parts, const std::string& reduction) {
  static const std::map<std::string, Reduction> kReductions = {{"ordered", Reduction::ordered},
                                                               {"atomic", Reduction::atomic},
                                                               {"stream", Reduction::stream},
                                                               {"cluster", Reduction::cluster},
                                                               {"fill", Reduction::fill}};
  if (!kReductions.contains(reduction))
    fail_at(here(), "`reduce` is '{}'; the choices are ordered, atomic, stream, cluster and fill", reduction);
  schedule.split(Dim(dim), parts, kReductions.at(reduction), here());
}

/// Each piece of work is a tuple of its kind, tensor, piece and `ahead`.
void set_phases(Schedule& schedule, const nb::list& phases) {
  static const std::map<std::string, Work::Kind> kKinds = {
      {"multiply", Work::Kind::multiply}, {"copy", Work::Kind::copy}, {"read", Work::Kind::read}};
  std::vector<std::vector<Work>> all;
  for (const nb::handle phase : phases) {
    all.emplace_back();
    for (const nb::handle work : phase) {
      all.back().push_back({kKinds.at(nb::cast<std::string>(work[0])), nb::cast<std::string>(work[1]),
                            values_of(nb::cast<Numbers>(work[2])), nb::cast<int>(work[3])});
    }
  }
  schedule.phases(all, here());
}

}  // namespace

void bind_schedule(nb::module_& module) {
  nb::class_<Schedule>(module, "Schedule")
      .def(nb::init<>())
      .def("copy", [](const Schedule& schedule) { return schedule; })
      .def("text", [](const Schedule& schedule) { return to_string(schedule); })
      .def("set_numbers", set_numbers)
      .def("set_along", set_along)
      .def("set_count", set_count)
      .def("set_flag", set_flag)
      .def("set_phases", set_phases)
      .def("split", split)
      .def("balance", [](Schedule& schedule, const std::string& dim,
                         const std::vector<int>& lengths) { schedule.balance(Dim(dim), lengths, here()); })
      .def("mirror", [](Schedule& schedule, const std::string& dim) { schedule.mirror(Dim(dim), here()); })
      .def("stagger", [](Schedule& schedule, bool on) { schedule.stagger(on, here()); })
      .def("interleave", [](Schedule& schedule, int products, int global,
                            int shared) { schedule.interleave(Ratio{products, global, shared}, here()); })
      .def("accumulate",
           [](Schedule& schedule, int mode) { schedule.accumulate(static_cast<Accumulate>(mode)); })
      .def("assume", [](Schedule& schedule, const std::string& dim, std::int64_t divisor,
                        std::int64_t remainder) { schedule.assume({Dim(dim), divisor, remainder}, here()); })
      .def("stage", [](Schedule& schedule, const Names& names, bool into_registers, int ahead,
                       bool by_producer, int slots, bool non_temporal) {
        schedule.stage(names,
                       {.into = into_registers ? Memory::registers : Memory::shared,
                        .ahead = ahead,
                        .by = by_producer ? Role::producer : Role::all,
                        .slots = slots,
                        .non_temporal = non_temporal},
                       here());
      });
}

}  // namespace swell::python
