#include "library.h"
#include "runtime/explain.h"
#include "support/files.h"
#include "swell/explain_html.h"

namespace swell::cli {

void explain_command(const KernelOptions& options) {
  const CompiledKernel kernel = compile_from(options);
  const std::string text = options.html   ? explain_html(kernel)
                           : options.json ? runtime::to_json(kernel.explain()) + "\n"
                                          : to_string(kernel.explain());
  if (options.output.empty()) {
    print(text);
  } else {
    write_file(options.output, text);
  }
}

}  // namespace swell::cli
