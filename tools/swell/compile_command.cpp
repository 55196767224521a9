#include <map>

#include "backend/pass_log.h"
#include "library.h"
#include "support/error.h"
#include "support/files.h"

namespace swell::cli {
namespace {

constexpr std::string_view kChoices = "tile, distributed, thread, llvm, asm, binary and header";

std::string emit(const KernelOptions& options) {
  const std::map<std::string, Form> texts = {{"tile", Form::tile},
                                             {"distributed", Form::distributed},
                                             {"thread", Form::thread},
                                             {"llvm", Form::llvm},
                                             {"asm", Form::assembly}};
  if (texts.contains(options.emit)) return compile_from(options).text(texts.at(options.emit));
  if (options.emit == "header") return compile_from(options).header();
  if (options.emit == "binary") {
    if (options.output.empty()) fail("--emit binary gives no text; name a file with -o");
    return compile_from(options).binary();
  }
  fail("unknown form '{}' for --emit; the choices are {}", options.emit, kChoices);
}

}  // namespace

void compile_command(const KernelOptions& options) {
  std::string result;
  backend::log_passes(
      {options.print_after, options.time_passes},
      [](std::string_view text) { fmt::print(stderr, "{}", text); }, [&] { result = emit(options); });
  if (options.output.empty()) {
    print(result);
  } else {
    write_file(options.output, result);
  }
}

}  // namespace swell::cli
