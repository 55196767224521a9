#pragma once

#include <variant>

#include "library.h"
#include "planning.h"

// The command line of every kernel that has a Definition.

namespace swell::cli {

/// Its row of the library.
LibraryKernel operator_entry(const kernels::Definition& definition);

/// Tensors in the host's memory, which it owns.
class HostTensors {
 public:
  void add(const std::string& name, Array array);
  /// `shape` may have more axes than the matrix.
  void add(const std::string& name, PackedMatrix matrix, const Shape& shape);
  /// An output in which a missed element shows.
  void add_poisoned(const std::string& name, const TensorView& like);

  const Arguments& views() const { return views_; }
  const std::variant<Array, PackedMatrix>& at(const std::string& name) const { return *owned_.at(name); }

 private:
  std::map<std::string, std::shared_ptr<const std::variant<Array, PackedMatrix>>> owned_;
  Arguments views_;
};

/// The request's settings, its back end among them.
std::vector<std::string> operator_settings(const Request& request);

/// The definition's example inputs for a request, with no data. A size that it lacks is the usual one.
std::vector<kernels::Example> examples_of(const kernels::Definition& definition, const kernels::Call& call,
                                          const Request& request);

/// Their data.
HostTensors generate(const std::vector<kernels::Example>& examples);

/// The inputs, and the outputs that the operator gives for them.
HostTensors run_operator(const Operator& op, HostTensors inputs);

/// LibraryKernel's `run`, in operator_files.cpp, and `check` and `bench`, in operator_check.cpp.
SafetensorsWriter run_operator_file(const kernels::Definition& definition, const Device& device,
                                    const Request& request, const SafetensorsFile& file, bool packed);
std::string check_operator(const kernels::Definition& definition, const Device& device,
                           const Request& request);
Benchmark bench_operator(const kernels::Definition& definition, const Device& device, const Request& request);

}  // namespace swell::cli
