// The `swell` program: parses the command line into each command's options and turns errors into exit
// statuses. CLI11 is slow to compile, so no other file includes it.

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <memory>
#include <new>
#include <sstream>

#include "emulate_command.h"
#include "kernel_commands.h"
#include "library.h"
#include "pack_command.h"
#include "python_kernels.h"
#include "quantize_command.h"
#include "swell/error.h"
#include "swell/spelling.h"

namespace swell::cli {
namespace {

constexpr int kSuccess = 0;
constexpr int kFailed = 1;
constexpr int kBadInput = 2;

constexpr const char* kTargetHelp = "The chip: sm_90a, gfx950 or gfx942";
constexpr const char* kDeviceHelp =
    "auto (the default), cpu, cuda, hip, sim:sm_90a, sim:gfx950 or sim:gfx942";

void add_settings(CLI::App& command, std::vector<std::string>& settings) {
  command.add_option("--set", settings, "One of the kernel's settings")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
}

void add_list(CLI::App& app, KernelOptions& options) {
  CLI::App* command = app.add_subcommand("list", "List the library's kernels and their settings");
  command->add_flag("--json", options.json, "Print JSON");
  command->callback([&options] { list_command(options); });
}

/// Whether a command compiles for a target or runs on a device.
enum class Place : std::uint8_t { target, device };

CLI::App* add_kernel_command(CLI::App& app, KernelOptions& options, const char* name, const char* summary,
                             Place place, void (*action)(const KernelOptions&)) {
  CLI::App* command = app.add_subcommand(name, summary);
  command->add_option("KERNEL", options.kernel, "A kernel of `swell list`, or FILE.py:NAME")->required();
  if (place == Place::target) {
    command->add_option("--target", options.target, kTargetHelp)->required();
  } else {
    command->add_option("--device", options.device, kDeviceHelp);
  }
  command->add_option("--backend", options.backend, "For AMD's chips: direct or llvm");
  command->add_option("--shape", options.shape, "Sizes, as M=1024,N=1024,K=8192");
  add_settings(*command, options.settings);
  command->callback([&options, action, place] {
    if (place == Place::target) options.target = canonical_target(options.target);
    options.device = canonical_device(options.device);
    action(options);
  });
  return command;
}

void add_kernel_commands(CLI::App& app, KernelOptions& options) {
  CLI::App* compile = add_kernel_command(app, options, "compile", "Compile a kernel, with no need of a GPU",
                                         Place::target, compile_command);
  compile->add_option("--emit", options.emit,
                      "tile, distributed, thread, llvm, asm (the default), binary or header");
  compile->add_option("-o", options.output, "The file to write, in place of standard output");
  compile->add_option("--print-after", options.print_after, "Print the IR after a pass, or after all")
      ->type_name("PASS")
      ->allow_extra_args(false);
  compile->add_flag("--time-passes", options.time_passes, "Print how long each pass takes");

  CLI::App* explain =
      add_kernel_command(app, options, "explain", "Show a kernel's schedule, resources and inner loops",
                         Place::target, explain_command);
  explain->add_flag("--json", options.json, "Print JSON");
  explain->add_flag("--html", options.html, "Print a page that draws the pipeline, layouts and shared memory")
      ->excludes("--json");
  explain->add_option("-o", options.output, "The file to write, in place of standard output");

  CLI::App* run =
      add_kernel_command(app, options, "run", "Run a kernel on a file, or check it on generated data",
                         Place::device, run_command);
  run->add_option("--in", options.input, "The safetensors file that holds the inputs");
  run->add_option("--out", options.output, "The safetensors file to write");
  run->add_flag("--packed", options.packed, "The inputs are already in the layouts that are named");
  run->add_flag("--check", options.check, "Check the result on generated data of the sizes of --shape");

  add_kernel_command(app, options, "bench", "Time a kernel; gemm on a GPU beside cuBLAS", Place::device,
                     bench_command)
      ->add_flag("--json", options.json, "Print JSON");

  CLI::App* tune = add_kernel_command(app, options, "tune", "Find a kernel's fastest schedule, and keep it",
                                      Place::device, tune_command);
  tune->add_option("-o", options.output, "The tuning file to add to, in place of the default one");
  tune->add_flag("--json", options.json, "Print JSON");

  CLI::App* selftest =
      app.add_subcommand("selftest", "Run every kernel on a device, and compare it with cpu");
  selftest->add_option("KERNEL", options.kernel, "Only this kernel");
  selftest->add_option("--device", options.device, kDeviceHelp);
  selftest->callback([&options] {
    options.device = canonical_device(options.device);
    selftest_command(options);
  });
}

void add_quantize(CLI::App& app) {
  const auto options = std::make_shared<QuantizeOptions>();
  CLI::App* command = app.add_subcommand("quantize", "Quantize the weights of a safetensors checkpoint");
  command->add_option("IN", options->input, "The safetensors file to read")->required();
  command->add_option("OUT", options->output, "The safetensors file to write")->required();
  command->add_option("--format", options->format, "The format to write: mxfp4")->required();
  command->add_option("--scale-rule", options->scale_rule, "floor (the default), rceil or even");
  command
      ->add_option("--include", options->include,
                   "Quantize only tensors that match, even embeddings, heads and routers")
      ->type_name("GLOB")
      ->allow_extra_args(false);
  command->add_option("--exclude", options->exclude, "Copy tensors that match")
      ->type_name("GLOB")
      ->allow_extra_args(false);
  command->callback([options] { quantize_command(*options); });
}

void add_packing_commands(CLI::App& app) {
  const auto options = std::make_shared<PackOptions>();
  const auto add = [&](const char* name, const char* summary, void (*action)(const PackOptions&)) {
    CLI::App* command = app.add_subcommand(name, summary);
    command->add_option("IN", options->input, "The safetensors file to read")->required();
    command->add_option("OUT", options->output, "The safetensors file to write")->required();
    command->callback([options, action] { action(*options); });
    return command;
  };
  CLI::App* pack = add("pack", "Lay out a file's matrices as gemm takes them", pack_command);
  pack->add_option("--target", options->target, kTargetHelp)->required();
  add_settings(*pack, options->settings);
  add("unpack", "Make a file's packed matrices row-major again", unpack_command);
}

void add_emulate(CLI::App& app) {
  const auto options = std::make_shared<EmulateOptions>();
  CLI::App* command = app.add_subcommand("emulate", "Run any compiler's AMD code object in the emulator");
  command->add_option("CODE_OBJECT", options->code_object, "Linked, for gfx950 or gfx942")->required();
  command->add_option("--launch", options->launch, "The JSON file with the grid and arguments")->required();
  command->add_option("--in", options->input, "The safetensors file that holds the tensors")->required();
  command->add_option("--out", options->output, "The safetensors file to write")->required();
  command->callback([options] { emulate_command(*options); });
}

int report(const char* message, int status) {
  std::fprintf(stderr, "swell: %s\n", message);
  return status;
}

int run(int argc, char** argv) {
  hand_over_python_kernel({argv + 1, argv + argc});
  CLI::App app("Swell, a tile-level GPU kernel compiler for low-precision matrix work.", "swell");
  app.set_version_flag("--version", "swell " SWELL_VERSION);
  app.require_subcommand(0, 1);
  KernelOptions options;
  add_list(app, options);
  add_kernel_commands(app, options);
  add_quantize(app);
  add_packing_commands(app);
  add_emulate(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::ostringstream help;
    const int status = app.exit(error, help);
    print(help.str());
    return status == 0 ? kSuccess : kBadInput;
  }
  if (!app.get_subcommands().empty()) return kSuccess;
  std::fputs(app.help().c_str(), stderr);
  return kBadInput;
}

}  // namespace
}  // namespace swell::cli

int main(int argc, char** argv) {
  using namespace swell::cli;
  // A write past the limit on a file's size then fails with a message, as on a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return run(argc, argv);
  } catch (const swell::Error& error) {
    return report(error.what(), error.kind() == swell::Error::Kind::bad_input ? kBadInput : kFailed);
  } catch (const std::bad_alloc&) {
    return report("out of memory; use smaller sizes or a machine with more", kBadInput);
  } catch (const std::exception& error) {
    return report(error.what(), kFailed);
  }
}
