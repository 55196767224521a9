// The tuner. It works on copies of tensors in the host's memory.

#include "borrowed.h"
#include "unlocked.h"

namespace swell::python {
namespace {

TuneOptions options_of(const std::string& file, int most_timed, nb::handle progress) {
  return {file, most_timed, [progress](std::string_view stage, int done, int total) {
            const nb::gil_scoped_acquire locked;
            progress(stage, done, total);
          }};
}

nb::list list_of(const std::vector<TuningTrial>& trials) {
  nb::list list;
  for (const TuningTrial& trial : trials)
    list.append(nb::make_tuple(trial.choice, trial.microseconds, trial.rejection));
  return list;
}

Arguments arguments_of(Borrowed& borrowed, const Names& names, const nb::list& tensors) {
  Arguments arguments;
  for (std::size_t i = 0; i < names.size(); ++i)
    arguments.emplace(names[i], borrowed.tensor(tensors[i], names[i]));
  return arguments;
}

/// A search with no other candidate.
double time_kernel(const std::string& device_name, const Kernel& kernel, const Schedule& schedule,
                   const Names& names, const nb::list& tensors, const Names& dynamic, const Numbers& shape,
                   const std::string& backend) {
  Borrowed borrowed;
  const Device& device = device_named(device_name);
  const JitKernel jit(kernel, schedule,
                      {.dynamic = dims_of(dynamic), .shape = values_of(shape), .backend = backend});
  const auto none = [](const std::string&, int) { return Names(); };
  const auto compile_it = [&](const std::string&, const Arguments& given) {
    return jit.variant(device.target(), given);
  };
  const Arguments arguments = arguments_of(borrowed, names, tensors);
  const Unlocked unlocked;
  return search_choices(device, arguments, none, compile_it).front().microseconds.value_or(0);
}

nb::tuple tune_kernel(const std::string& device_name, const Kernel& kernel, const Schedule& schedule,
                      const Names& names, const nb::list& tensors, const Names& dynamic, const Numbers& shape,
                      const std::string& backend, const std::string& file, int most_timed,
                      nb::handle progress) {
  Borrowed borrowed;
  const Arguments arguments = arguments_of(borrowed, names, tensors);
  const Device& device = device_named(device_name);
  const Tuned tuned = [&] {
    const Unlocked unlocked;
    return tune(device, kernel, schedule, arguments, options_of(file, most_timed, progress),
                {.dynamic = dims_of(dynamic), .shape = values_of(shape), .backend = backend});
  }();
  return nb::make_tuple(tuned.schedule, list_of(tuned.trials));
}

nb::list tune_product(const std::string& device_name, const Names& settings, nb::handle a_value,
                      nb::handle b_value, const std::string& file, int most_timed, nb::handle progress) {
  Borrowed borrowed;
  const TensorView a = borrowed.tensor(a_value, "a"), b = borrowed.tensor(b_value, "w");
  const Device& device = device_named(device_name);
  return list_of([&] {
    const Unlocked unlocked;
    return tune_gemm(device, gemm_settings_of(settings), a, b, options_of(file, most_timed, progress));
  }());
}

}  // namespace

void bind_tuning(nb::module_& module) {
  module.def("tune", tune_kernel).def("tune_gemm", tune_product).def("microseconds", time_kernel);
  module.def("default_tuning_file", default_tuning_file);
}

}  // namespace swell::python
