#include "passes/workspaces.h"

namespace swell::passes {

void add_workspace(ir::Function& function, ir::Buffer::Use use, const std::string& name, Scalar element,
                   const Expr& size) {
  constexpr int kAlignmentBytes = 16;
  constexpr std::int64_t kMaxAddress = std::int64_t{1} << 57;
  function.parameters.push_back({ir::Parameter::Kind::address,
                                 function.add_value({Scalar::i64}, {0, kMaxAddress}, kAlignmentBytes),
                                 static_cast<int>(function.buffers.size())});
  const ir::ValueId value = function.add_value({element, {}, ir::Type::Kind::global});
  function.buffers.push_back({.name = name,
                              .element = element,
                              .shape = {size},
                              .strides = {1},
                              .alignment_bytes = kAlignmentBytes,
                              .written = true,
                              .value = value,
                              .use = use});
}

}  // namespace swell::passes
