#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "refuse.h"
#include "settings.h"
#include "swell/operator.h"
#include "swell/swell.h"

// What the author of a library kernel writes. One Definition, listed in definitions.cpp, gives
// swell::Operator, every command of the program, and the entry from Python.

namespace swell::kernels {

/// A call as a definition sees it: everything but what the tensors hold.
struct Call {
  /// A chip, or "cpu".
  std::string target;
  Settings settings;
  /// The inputs that were given; for `plan` and `cost` also the outputs. The addresses are stand-ins with the
  /// true ones' alignment, so views may be cut and recast from them, but nothing can be read. Every array has
  /// its strides. A packed tensor's shape may have any rank, and its parts are those of its rows.
  Arguments tensors;
  /// The sizes that must stay out of the compiled code: see Size::Dynamic.
  std::vector<std::string> dynamic_sizes;

  bool has(const std::string& name) const { return tensors.contains(name); }
  const TensorView& operator[](const std::string& name) const { return tensors.at(name); }
  /// Refuses all but a plain tensor of one of these types, and of this rank if one is given.
  const ArrayView& array(const std::string& name, const std::vector<Scalar>& types,
                         std::optional<int> rank = {}) const;
  /// Refuses a tensor of another shape.
  void require_shape(const std::string& name, const Shape& shape) const;
  /// Those of `dims` whose names are among `dynamic_sizes`.
  std::vector<Dim> dynamic(const std::vector<Dim>& dims) const;
};

/// The launches of one call, in order. It is made once for tensors of some types, sizes, strides and
/// alignment, and a kernel that is traced again with the same schedule and compiled sizes is not compiled
/// again.
class Plan {
 public:
  struct Launch {
    Kernel kernel;
    Schedule schedule;
    Arguments tensors;
    JitOptions options;
  };

  /// `tensors` are views of the call's and of temporaries. The options' back end comes from the settings.
  void launch(const Kernel& kernel, const Schedule& schedule, const Arguments& tensors,
              const JitOptions& options = {});
  /// Makes the latest launch the one that `swell compile` shows unless `--set launch=NAME` names another
  /// kernel. By default it is the last.
  void mark_main() { main_ = launches_.size() - 1; }

  /// Dense memory with no contents, which lasts for the call.
  ArrayView temporary(Scalar type, const Shape& shape);
  TensorView temporary(const Packing& packing, const Shape& shape);
  /// A launch that fills a dense array with zeros.
  void zero(const ArrayView& array);

  const std::vector<Launch>& launches() const { return launches_; }
  std::size_t main() const { return main_.value_or(launches_.size() - 1); }
  std::int64_t temporary_bytes() const { return temporary_bytes_; }

 private:
  std::vector<Launch> launches_;
  std::optional<std::size_t> main_;
  std::int64_t temporary_bytes_ = 0;
};

/// A size that `--shape` gives.
struct Size {
  /// Whether it stays out of the compiled code: `on_request` is when the setting `dynamic` names it, or
  /// `swell compile` is not given it. The plan must heed it, through Call::dynamic.
  enum class Dynamic : std::uint8_t { never, on_request, always };

  std::string name;
  /// What a command takes if it is not given.
  std::int64_t usual;
  Dynamic dynamic = Dynamic::never;
};

using Sizes = std::map<std::string, std::int64_t>;

struct Input {
  std::string name;
  bool is_optional = false;
};

/// An input that a command makes up.
struct Example {
  std::string name;
  /// From `tensor_like`.
  TensorView like;
  /// By default it holds normal numbers times `spread`, rounded or quantized to its format and packed.
  double spread = 1;
  /// Or each element by its row-major number, given 64 random bits of its own: for indices and lengths.
  std::function<double(std::int64_t element, std::uint64_t random)> element;
};

/// A small problem for `swell selftest`.
struct Case {
  Sizes sizes;
  /// With spaces between.
  std::string settings;
};

/// How far a device's element may lie from cpu's: `relative` times its magnitude, plus `of_largest` times the
/// largest magnitude in that output. Integers must be equal, and packed outputs are compared as numbers.
struct Tolerance {
  double relative = 0, of_largest = 0;
};

/// What one call must do.
struct Cost {
  double operations = 0;
  /// By default all the bytes of all its tensors.
  std::optional<std::int64_t> bytes;
};

struct Definition {
  std::string name, summary;
  std::vector<Size> sizes;
  /// Every kernel also takes `backend`, `dynamic` and `launch`.
  std::vector<Setting> settings;
  std::vector<Input> inputs;

  /// Refuses bad inputs, and gives the outputs as `tensor_like` does. A call's outputs must match them in all
  /// but their strides.
  std::function<NamedTensors(const Call&)> outputs;
  /// Called only with tensors that `outputs` has passed.
  std::function<void(const Call&, Plan&)> plan;

  /// Valid inputs of these sizes. The call has no tensors yet.
  std::function<std::vector<Example>(const Call&, const Sizes&)> examples;
  /// Together they take each path on a target. Simulators run them, so they are tiny.
  std::function<std::vector<Case>(const std::string& target)> cases;
  /// Without it, a device gives the bits of `cpu`.
  std::function<Tolerance(const Call&)> tolerance;
  /// May be left out.
  std::function<Cost(const Call&)> cost;
  /// May be left out. Lays out a row-major matrix that `swell run --in` has read, as the target wants it. The
  /// call has no tensors yet.
  std::function<PackedMatrix(const Call&, const std::string& input, const PackedMatrix&)> pack;
};

/// Every library kernel but gemm.
const std::vector<Definition>& definitions();

/// The same elements under another shape, with no copy. It refuses, naming `name`, strides that do not allow
/// it.
ArrayView reshaped(const ArrayView& array, const Shape& shape, const std::string& name);
/// A plain or packed tensor as a matrix: all axes but the last count as rows.
TensorView as_matrix(const TensorView& tensor, const std::string& name);
/// `length` elements along `axis`, from `begin` on.
ArrayView narrowed(const ArrayView& array, int axis, std::int64_t begin, std::int64_t length);

}  // namespace swell::kernels
