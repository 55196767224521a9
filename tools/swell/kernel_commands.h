#pragma once

#include <string>
#include <vector>

// The commands that work on library kernels. Each is in a file of its name.

namespace swell::cli {

/// The arguments of these commands, as typed. Each takes some of them.
struct KernelOptions {
  std::string kernel;
  std::string target;
  std::string device = "auto";
  std::string backend;
  std::string shape;
  /// Each KEY=VALUE.
  std::vector<std::string> settings;
  std::string emit = "asm";
  std::vector<std::string> print_after;
  std::string input, output;
  bool packed = false, check = false, json = false, html = false, time_passes = false;
};

/// Prints the kernels and their settings.
void list_command(const KernelOptions& options);

/// Prints or writes one form of a compiled kernel.
void compile_command(const KernelOptions& options);

/// Prints what the compiler made of a kernel.
void explain_command(const KernelOptions& options);

/// Runs a kernel on a file's tensors, or checks it on generated ones.
void run_command(const KernelOptions& options);

/// Runs every kernel on a device and on `cpu`, and prints how they compare.
void selftest_command(const KernelOptions& options);

/// Checks a kernel, then times it beside its peers.
void bench_command(const KernelOptions& options);

/// Finds a kernel's fastest schedule, and keeps it in a tuning file.
void tune_command(const KernelOptions& options);

}  // namespace swell::cli
