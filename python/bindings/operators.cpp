// The library's kernels by name. The package keeps these objects for good, so that graphs can rely on their
// code.

#include "borrowed.h"
#include "swell/attention.h"
#include "swell/operator.h"
#include "unlocked.h"

namespace swell::python {
namespace {

struct OperatorCaller {
  OperatorCaller(std::string kernel, Names assignments)
      : name(std::move(kernel)), settings(std::move(assignments)) {}

  void call(const nb::dict& inputs, const nb::dict& outputs, nb::handle device_name) {
    Borrowed borrowed;
    Arguments arguments;
    for (const auto& [key, value] : inputs) {
      const auto tensor = nb::cast<std::string_view>(key);
      arguments.emplace(tensor, borrowed.tensor(value, tensor));
    }
    for (const auto& [key, value] : outputs) {
      // The package itself has made a packed output.
      const auto use = nb::isinstance<nb::tuple>(value) ? Borrowed::Use::read : Borrowed::Use::written;
      const auto tensor = nb::cast<std::string_view>(key);
      arguments.emplace(tensor, borrowed.tensor(value, tensor, use));
    }
    const Device& device = borrowed.device(device_name);
    if (!operators.contains(&device))
      operators.emplace(&device,
                        score ? attention_with(score, device, settings) : Operator(device, name, settings));
    const Operator& op = operators.at(&device);
    const Stream stream = borrowed.stream({});
    const Unlocked unlocked;
    if (borrowed.lie_on(device)) {
      op.launch(arguments, stream);
    } else {
      op.run(arguments);
    }
  }

  int compile_count() const {
    int count = 0;
    for (const auto& [device, op] : operators) count += op.compile_count();
    return count;
  }

  std::string name;
  Names settings;
  ScoreFunction score;
  /// The GIL guards it.
  std::map<const Device*, Operator> operators;
};

/// The function is called where the GIL has been released. It is kept for good, as its operator is.
OperatorCaller attention_caller(nb::handle function, Names settings) {
  OperatorCaller caller("attention", std::move(settings));
  caller.score = [kept = function.inc_ref()](const Tile& scores, const ScorePlace& place) {
    const nb::gil_scoped_acquire locked;
    return nb::cast<Tile>(
        kept(Tile(scores), Index(place.batch), Index(place.head), Index(place.query), Index(place.key)));
  };
  return caller;
}

}  // namespace

void bind_operators(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<OperatorCaller>(module, "Operator")
      .def(nb::init<std::string, Names>())
      .def_static("names", &Operator::names)
      .def_static("attention_with", attention_caller)
      .def("call", &OperatorCaller::call, "inputs"_a, "outputs"_a, "device"_a.none())
      .def("compile_count", &OperatorCaller::compile_count);
}

}  // namespace swell::python
