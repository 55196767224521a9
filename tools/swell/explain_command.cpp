#include "library.h"
#include "runtime/explain.h"

namespace swell::cli {

void explain_command(const KernelOptions& options) {
  const Explanation explanation = compile_from(options).explain();
  print(options.json ? runtime::to_json(explanation) + "\n" : to_string(explanation));
}

}  // namespace swell::cli
