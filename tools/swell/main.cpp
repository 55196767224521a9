// The `swell` program: parses the command line into each command's options and turns errors into exit
// statuses. CLI11 is slow to compile, so no other file includes it.

#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>
#include <memory>
#include <new>

#include "quantize_command.h"
#include "swell/error.h"

namespace swell::cli {
namespace {

constexpr int kSuccess = 0;
constexpr int kFailed = 1;
constexpr int kBadInput = 2;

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

int report(const char* message, int status) {
  std::fprintf(stderr, "swell: %s\n", message);
  return status;
}

int run(int argc, char** argv) {
  CLI::App app("Swell, a tile-level GPU kernel compiler for low-precision matrix work.", "swell");
  app.set_version_flag("--version", "swell " SWELL_VERSION);
  app.require_subcommand(0, 1);
  add_quantize(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kSuccess : kBadInput;
  }
  if (!app.get_subcommands().empty()) return kSuccess;
  std::fputs(app.help().c_str(), stderr);
  return kBadInput;
}

}  // namespace
}  // namespace swell::cli

int main(int argc, char** argv) {
  using namespace swell::cli;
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
