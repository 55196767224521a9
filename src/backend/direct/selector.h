#pragma once

#include <unordered_map>

#include "backend/direct/emitter.h"
#include "ir/walk.h"
#include "target/target.h"

namespace swell::backend::direct {

/// The words that hold each value of thread IR, while instructions are selected. A value of 8 or 16 bits lies
/// at the bottom of a word, under bits that mean nothing. A boolean is one operand, a mask.
class Selector {
 public:
  Selector(const ir::Function& function, const target::Target& target);

  const ir::Function& function;
  const target::Target& target;
  Emitter out;
  /// What hardware sets up: the address of the arguments, the workgroup's number and the thread's.
  const Operand arguments, workgroup, thread;

  const ir::Type& type(ir::ValueId value) const { return function.type(value); }
  bool is_used(ir::ValueId value) const { return used_[value]; }
  void define(ir::ValueId value, Operands words) { words_[value] = std::move(words); }
  /// Leaves a boolean to be computed where it is needed, since each would hold two scalar registers.
  void defer(const ir::Op& op) { deferred_[op.result()] = {&op}; }

  Operands words(ir::ValueId value);
  Operand word(ir::ValueId value) { return words(value).front(); }
  /// An expanded index, as an integer of `count` words.
  Operands index(const Expr& expr, int count = 1);

 private:
  struct Deferred {
    const ir::Op* op = nullptr;
    /// The emitter's clock when the mask was last needed.
    std::optional<std::int64_t> needed_at;
  };

  std::vector<Operands> words_;
  std::vector<bool> used_;
  std::unordered_map<ir::ValueId, Deferred> deferred_;
  std::unordered_map<ir::ValueId, int> parameters_;
};

/// How many words hold a value that is no boolean.
int word_count(const ir::Type& type);

/// The words of a pure operation.
Operands select_pure(Selector& selector, const ir::Op& op);
/// A load, store, atomic or direct copy.
void select_access(Selector& selector, const ir::Op& op);
void select_product(Selector& selector, const ir::Op& op);

}  // namespace swell::backend::direct
