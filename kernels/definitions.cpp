// The library's list of kernels.

#include "definition.h"

namespace swell::kernels {

// clang-format off
Definition softmax_definition();

// Mixtures of experts.

// Attention.

// Convolution.

const std::vector<Definition>& definitions() {
  static const std::vector<Definition> kAll = {
      softmax_definition(),

      // Mixtures of experts.

      // Attention.

      // Convolution.
  };
  return kAll;
}
// clang-format on

}  // namespace swell::kernels
