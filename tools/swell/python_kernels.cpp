#include "python_kernels.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "support/error.h"

namespace swell::cli {
namespace {

namespace fs = std::filesystem;

/// Exits as for bad input, with the way out, if that Python lacks the package.
constexpr const char* kStart = R"(import sys
try:
    from swell.__main__ import main
except ImportError as error:
    print(f"swell: a kernel in a Python file needs Swell's package in {sys.executable} ({error}); "
          "install it with pip, or set SWELL_PYTHON", file=sys.stderr)
    sys.exit(2)
sys.exit(main()))";

bool names_python_kernel(std::span<char* const> arguments) {
  const std::string_view command = arguments.empty() ? "" : arguments.front();
  if (command != "compile" && command != "explain" && command != "run" && command != "bench" &&
      command != "tune")
    return false;
  for (const std::string_view argument : arguments) {
    if (argument.find(".py:") != std::string_view::npos) return true;
  }
  return false;
}

std::string interpreter() {
  if (const char* named = std::getenv("SWELL_PYTHON"); named != nullptr && *named != '\0') return named;
  std::error_code ignored;
  const fs::path own = fs::read_symlink("/proc/self/exe", ignored).parent_path() / "swell-python";
  return fs::exists(own, ignored) ? own.string() : "python3";
}

}  // namespace

void hand_over_python_kernel(std::span<char* const> arguments) {
  if (!names_python_kernel(arguments)) return;
  const std::string python = interpreter();
  std::vector<const char*> command = {python.c_str(), "-c", kStart};
  command.insert(command.end(), arguments.begin(), arguments.end());
  command.push_back(nullptr);
  execvp(python.c_str(), const_cast<char* const*>(command.data()));
  fail("a kernel in a Python file needs {}, which did not start: {}; set SWELL_PYTHON", python,
       std::generic_category().message(errno));
}

}  // namespace swell::cli
