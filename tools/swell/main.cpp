// The `swell` program: parses the command line into each command's options and turns errors into exit
// statuses. CLI11 is slow to compile, so no other file includes it.

#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>
#include <new>

#include "swell/error.h"

namespace swell::cli {
namespace {

constexpr int kSuccess = 0;
constexpr int kFailed = 1;
constexpr int kBadInput = 2;

int report(const char* message, int status) {
  std::fprintf(stderr, "swell: %s\n", message);
  return status;
}

int run(int argc, char** argv) {
  CLI::App app("Swell, a tile-level GPU kernel compiler for low-precision matrix work.", "swell");
  app.set_version_flag("--version", "swell " SWELL_VERSION);
  app.require_subcommand(1);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kSuccess : kBadInput;
  }
  return kSuccess;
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
