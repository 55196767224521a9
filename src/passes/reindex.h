#pragma once

#include <map>

#include "ir/builder.h"
#include "ir/walk.h"

namespace swell::passes {

/// Computes values of tile IR again at other positions along a dimension: at every second element, say, or in
/// one block. Only what is computed from inputs, element by element, can be.
class Reindexer {
 public:
  /// It works from a copy of the body, so the function may be rewritten meanwhile.
  explicit Reindexer(ir::Function& function);

  /// The operation of the original body that gives the value, if it has the opcode.
  const ir::Op* original(ir::ValueId value, ir::Opcode code) const {
    return ir::defined_by(definitions_, value, code);
  }
  const Expr& local_position(int dim) const { return iotas_[dim]; }

  /// Whether `value` can be computed again, and is proved to be the same throughout each aligned block of
  /// `block` elements along `dim`.
  bool is_constant_in_blocks(ir::ValueId value, int dim, std::int64_t block) const;

  /// A dimension whose tile is `parts` times smaller than that of `dim`.
  int smaller_dim(int dim, std::int64_t parts);

  /// `value` with its local position along `dim` replaced by `position`, which is a constant (and `new_dim`
  /// -1) or a function of the local position along `new_dim`.
  ir::ValueId at(ir::Builder& builder, ir::ValueId value, int dim, int new_dim, const Expr& position);

  /// Adds what the new dimensions need to the body, once it is no longer being rewritten.
  void finish();

 private:
  /// The operations along `dim` that the value is computed from, in order; nothing if one cannot be repeated.
  std::optional<std::vector<const ir::Op*>> slice(ir::ValueId value, int dim) const;

  ir::Function& function_;
  std::vector<Expr> iotas_;
  ir::Block original_;
  ir::Definitions definitions_;
  std::map<std::pair<int, std::int64_t>, int> smaller_dims_;
  std::vector<ir::Op> new_iotas_;
  int last_site_ = 0;
};

}  // namespace swell::passes
