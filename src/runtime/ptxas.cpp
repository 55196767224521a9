#include "runtime/ptxas.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "backend/ptx/print.h"
#include "support/environment.h"
#include "support/error.h"
#include "support/files.h"
#include "support/signals.h"
#include "support/text.h"

namespace swell::runtime {
namespace {

/// A new folder that is removed at the end of the scope.
class TemporaryFolder {
 public:
  TemporaryFolder() {
    const char* root = std::getenv("TMPDIR");
    path_ = fmt::format("{}/swell-XXXXXX", root != nullptr && *root != '\0' ? root : "/tmp");
    if (mkdtemp(path_.data()) == nullptr) {
      fail("could not make the folder {} for ptxas: {}; set TMPDIR", path_,
           std::string(std::strerror(errno)));
    }
  }
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  std::string file(std::string_view name) const { return fmt::format("{}/{}", path_, name); }

 private:
  DelayedSignals delayed_;
  std::string path_;
};

/// Runs a program with all its output in the file `log`, and says whether it succeeded.
bool succeeds(std::vector<std::string> command, const std::string& log) {
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT,
                                   S_IRUSR | S_IWUSR);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, command[0].c_str(), &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail("could not run {}: {}", command[0], std::string(std::strerror(error)));
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) return false;
  }
  return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

/// The number that stands just before `words`.
std::optional<int> number_before(std::string_view line, std::string_view words) {
  const std::size_t end = line.find(words);
  if (end == std::string_view::npos || end == 0) return std::nullopt;
  const std::size_t begin = line.find_last_not_of("0123456789", end - 1) + 1;
  int number = 0;
  if (std::from_chars(&line[begin], &line[end], number).ec != std::errc()) return std::nullopt;
  return number;
}

}  // namespace

std::optional<std::string> find_ptxas() {
  std::vector<std::string> folders;
  if (const char* path = std::getenv("PATH")) folders = split(path, ':');
  if (const char* home = std::getenv("CUDA_HOME")) folders.push_back(std::string(home) + "/bin");
  for (const std::string& folder : folders) {
    std::string file = folder + "/ptxas";
    if (!folder.empty() && access(file.c_str(), X_OK) == 0) return file;
  }
  return std::nullopt;
}

bool wants_line_info() { return is_switched_on("SWELL_LINE_INFO"); }

void check_found_registers(std::string_view log) {
  if (log.find("Register allocation failed") == std::string_view::npos) return;
  fail(
      "the kernel's products need more registers than each thread has; use a smaller tile, fewer waves or "
      "fewer persistent workgroups\n{}",
      log);
}

Assembled assemble(const std::string& ptxas, const std::string& ptx, const std::string& target) {
  const TemporaryFolder folder;
  const std::string input = folder.file("kernel.ptx");
  const std::string output = folder.file("kernel.cubin");
  const std::string log = folder.file("log");
  write_file(input, ptx);
  std::vector<std::string> command = {ptxas, "-v", "--gpu-name", target, input, "-o", output};
  if (backend::ptx::has_lines(ptx)) command.emplace_back("-lineinfo");
  if (!succeeds(command, log)) {
    if (read_file(log).empty())
      fail("{} ended with no message; it was stopped, or the disk of {} is full", ptxas, folder.file(""));
    check_found_registers(read_file(log));
    fault_at({}, "{} refused the kernel (it must be of CUDA 12.0 or later):\n{}", ptxas, read_file(log));
  }
  return {read_file(output), read_file(log)};
}

AssemblerReport parse_assembler_log(std::string_view log) {
  AssemblerReport report;
  for (const std::string& line : split(log, '\n')) {
    // Lost speed, such as serialized products (C7510 to C7515), comes as numbered information.
    if (line.find("warning") != std::string::npos || line.find("(C7") != std::string::npos) {
      const std::size_t colon = line.find(": ");
      report.warnings.push_back(colon == std::string::npos ? line : line.substr(colon + 2));
      continue;
    }
    if (const auto registers = number_before(line, " registers")) report.registers = registers;
    if (const auto spills = number_before(line, " bytes spill stores")) report.spill_bytes = spills;
  }
  return report;
}

}  // namespace swell::runtime
