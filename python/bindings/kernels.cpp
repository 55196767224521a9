// Compiling a kernel, and calling it.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>

#include "backend/pass_log.h"
#include "borrowed.h"
#include "lang/kernel.h"
#include "runtime/explain.h"
#include "runtime/printed.h"
#include "support/error.h"
#include "unlocked.h"

namespace swell::python {
namespace {

/// Compiled code, or a JitKernel, with its tensors in the order of the Python function's parameters.
class Callable {
 public:
  using Variant = std::function<CompiledKernel(const std::string& target, const Arguments&)>;

  Callable(const Kernel& kernel, const nb::dict& packings, Variant variant, std::string target)
      : name_(kernel.name()), target_(std::move(target)), prints_(!lang::function_of(kernel).probes.empty()) {
    const ir::Function& function = lang::function_of(kernel);
    for (const ir::Argument& argument : function.arguments) {
      names_.push_back(argument.name);
      uses_.push_back(function.buffers[argument.buffers.front()].written ? Borrowed::Use::written
                                                                         : Borrowed::Use::read);
    }
    std::map<std::string, Packing> declared;
    for (const auto& [name, packing] : packings) declared[nb::cast<std::string>(name)] = packing_of(packing);
    variant_ = [declared, variant = std::move(variant)](const std::string& chip, const Arguments& arguments) {
      for (const auto& [name, packing] : declared) check_packing(name, packing, arguments.at(name));
      return variant(chip, arguments);
    };
  }

  void call(const nb::args& by_position, const nb::kwargs& by_name) {
    if (!prints_) return launch(by_position, by_name);
    // Python's own stream keeps the text in order with the program's, and reaches a notebook.
    const auto write = [](std::string_view text) {
      const nb::gil_scoped_acquire locked;
      nb::print(nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "replace"), nb::str(""));
    };
    runtime::redirect_prints(write, [&] { launch(by_position, by_name); });
  }

 private:
  void launch(const nb::args& by_position, const nb::kwargs& by_name) {
    const auto option = [&](const char* name) {
      return nb::handle(by_name.empty() ? nullptr : PyDict_GetItemString(by_name.ptr(), name));
    };
    check_keywords(by_position.size(), by_name);
    Borrowed borrowed;
    std::vector<TensorView> views;
    std::vector<const TensorView*> tensors;
    views.reserve(names_.size());
    tensors.reserve(names_.size());
    for (std::size_t i = 0; i < names_.size(); ++i) {
      const nb::handle value =
          i < by_position.size() ? nb::handle(by_position[i]) : option(names_[i].c_str());
      if (!value.is_valid()) wrong_call(fmt::format("'{}' is missing", names_[i]));
      tensors.push_back(&views.emplace_back(borrowed.tensor(value, names_[i], uses_[i])));
    }
    const Device& device = borrowed.device(option("device"));
    if (!target_.empty() && device.target() != target_ && borrowed.on_host() && target_ != "cpu") {
      fail(
          "the kernel '{0}' was compiled for {1}, but its tensors are on the host; move them to the GPU, or "
          "pass device=\"sim:{1}\" to simulate it",
          name_, target_);
    }
    if (!borrowed.lie_on(device)) {
      const Unlocked unlocked;
      Arguments arguments;
      for (std::size_t i = 0; i < names_.size(); ++i) arguments.emplace(names_[i], views[i]);
      variant_(device.target(), arguments).run(device, arguments);
      return;
    }
    const Stream stream = borrowed.stream(option("stream"));
    const Launcher& launcher = launcher_on(device);
    // The null stream cannot be captured. On any other, a graph may come to need the code for good.
    if (stream.handle != nullptr && kept_for_graphs_ == nullptr) kept_for_graphs_ = new auto(launchers_);
    const Unlocked unlocked;
    launcher.launch(tensors, stream);
  }

  using Launchers = std::map<const Device*, Launcher>;

  static void check_packing(const std::string& name, const Packing& declared, const TensorView& given) {
    if (!given.packing || *given.packing == declared) return;
    const auto text = [](const Packing& packing) {
      return fmt::format("{} in the {} layout (scale layout {}, scaling {})", to_string(packing.format),
                         to_string(packing.layout), to_string(packing.scale_layout),
                         to_string(packing.scaling));
    };
    fail("'{}' is {}, but the kernel takes {}; pack it so, or declare it with its `packing`", name,
         text(*given.packing), text(declared));
  }

  [[noreturn]] void wrong_call(const std::string& problem) const {
    throw nb::type_error(fmt::format("{}({}): {}", name_, fmt::join(names_, ", "), problem).c_str());
  }

  void check_keywords(std::size_t positions, const nb::kwargs& by_name) const {
    if (positions > names_.size()) wrong_call(fmt::format("got {} tensors", positions));
    for (const auto& [key, value] : by_name) {
      const auto name = nb::cast<std::string_view>(key);
      if (name != "device" && name != "stream" &&
          std::find(names_.begin() + positions, names_.end(), name) == names_.end()) {
        wrong_call(fmt::format("'{}' is unknown, or given twice", name));
      }
    }
  }

  const Launcher& launcher_on(const Device& device) {
    if (const auto found = launchers_->find(&device); found != launchers_->end()) return found->second;
    return launchers_->try_emplace(&device, device, names_, std::bind_front(variant_, device.target()))
        .first->second;
  }

  std::string name_, target_;
  bool prints_;
  Names names_;
  std::vector<Borrowed::Use> uses_;
  Variant variant_;
  std::shared_ptr<Launchers> launchers_ = std::make_shared<Launchers>();
  /// Leaked on purpose.
  const std::shared_ptr<Launchers>* kept_for_graphs_ = nullptr;
};

CompiledKernel compile_kernel(const Kernel& kernel, const Schedule& schedule, const std::string& target,
                              const Numbers& shape, const nb::dict& arrays, const std::string& backend,
                              bool check_bounds) {
  CompileOptions options{
      .target = target, .shape = values_of(shape), .backend = backend, .check_bounds = check_bounds};
  for (const auto& [name, facts] : arrays) {
    options.arrays[nb::cast<std::string>(name)] = {nb::cast<bool>(facts[0]), nb::cast<int>(facts[1]),
                                                   nb::cast<int>(facts[2]), nb::cast<bool>(facts[3])};
  }
  // Another thread may change the original.
  const Schedule own = schedule;  // NOLINT(performance-unnecessary-copy-initialization)
  const Unlocked unlocked;
  return compile(kernel, own, options);
}

nb::bytes emit(const CompiledKernel& kernel, const std::string& what) {
  static const std::map<std::string, Form> kForms = {{"tile", Form::tile},
                                                     {"distributed", Form::distributed},
                                                     {"thread", Form::thread},
                                                     {"llvm", Form::llvm},
                                                     {"asm", Form::assembly}};
  if (what != "binary" && what != "header" && !kForms.contains(what))
    fail("unknown form '{}'; the choices are tile, distributed, thread, llvm, asm, binary and header", what);
  const std::string result = what == "binary"   ? kernel.binary()
                             : what == "header" ? kernel.header()
                                                : kernel.text(kForms.at(what));
  return nb::bytes(result.data(), result.size());
}

}  // namespace

void bind_kernels(nb::module_& module) {
  nb::class_<CompiledKernel>(module, "Code")
      .def("emit", emit)
      .def("html",
           [](const CompiledKernel& kernel) {
             const std::string page = explain_html(kernel);
             return nb::bytes(page.data(), page.size());
           })
      .def("explain", [](const CompiledKernel& kernel) {
        const Explanation explanation = kernel.explain();
        return std::pair(to_string(explanation), runtime::to_json(explanation));
      });
  module.def("compile", compile_kernel);
  module.def("log_passes", [](const Names& print_after, bool timed, const nb::callable& work) {
    nb::object result;
    backend::log_passes(
        {print_after, timed}, [](std::string_view text) { fmt::print(stderr, "{}", text); },
        [&] { result = work(); });
    return result;
  });

  nb::class_<Callable>(module, "Callable")
      .def("__init__",
           [](Callable* self, const Kernel& kernel, const nb::dict& packings, const CompiledKernel& code,
              const std::string& target) {
             new (self) Callable(kernel, packings, [code](const auto&, const auto&) { return code; }, target);
           })
      .def("__init__",
           [](Callable* self, const Kernel& kernel, const nb::dict& packings, const Schedule& schedule,
              const Names& dynamic, const Numbers& shape, const std::string& backend, bool check_bounds) {
             const JitKernel jit(kernel, schedule,
                                 {.dynamic = dims_of(dynamic),
                                  .shape = values_of(shape),
                                  .backend = backend,
                                  .check_bounds = check_bounds});
             new (self) Callable(kernel, packings, std::bind_front(&JitKernel::variant, jit), "");
           })
      .def("__call__", &Callable::call);
  module.def("outputs", [](const Kernel& kernel) {
    Names names;
    for (const ir::Buffer& buffer : lang::function_of(kernel).buffers) {
      if (buffer.written) names.push_back(buffer.name);
    }
    return names;
  });
  module.def("cache_directory", cache_directory).def("cache_counts", [] {
    const CacheCounts counts = cache_counts();
    return nb::make_tuple(counts.compiled, counts.from_memory, counts.from_disk);
  });
}

}  // namespace swell::python
