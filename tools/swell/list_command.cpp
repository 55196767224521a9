#include <nlohmann/json.hpp>

#include "library.h"
#include "support/error.h"

namespace swell::cli {

void list_command(const KernelOptions& options) {
  nlohmann::ordered_json kernels = nlohmann::ordered_json::array();
  std::string text;
  for (const LibraryKernel& kernel : library()) {
    const std::vector<std::string> settings = kernel.describe_settings();
    kernels.push_back(
        {{"name", kernel.name}, {"summary", kernel.summary}, {"dims", kernel.dims}, {"settings", settings}});
    text += fmt::format("{}  {}\n", kernel.name, kernel.summary);
    for (const std::string& setting : settings) text += fmt::format("    {}\n", setting);
  }
  print(options.json ? kernels.dump(2) + "\n" : text);
}

}  // namespace swell::cli
