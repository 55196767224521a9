// The library's list of kernels.

#include "definition.h"

namespace swell::kernels {

// clang-format off
Definition quantize_definition();
Definition pack_definition();
Definition rms_norm_definition();
Definition layer_norm_definition();
Definition softmax_definition();
Definition rope_definition();

// Mixtures of experts.
Definition grouped_gemm_definition();
Definition moe_definition();

// Attention.
Definition attention_definition();
Definition paged_attention_definition();

// Convolution.
Definition conv2d_definition();

const std::vector<Definition>& definitions() {
  static const std::vector<Definition> kAll = {
      quantize_definition(),
      pack_definition(),
      rms_norm_definition(),
      layer_norm_definition(),
      softmax_definition(),
      rope_definition(),

      // Mixtures of experts.
      grouped_gemm_definition(),
      moe_definition(),

      // Attention.
      attention_definition(),
      paged_attention_definition(),

      // Convolution.
      conv2d_definition(),
  };
  return kAll;
}
// clang-format on

}  // namespace swell::kernels
