#pragma once

#include "ir/function.h"

namespace swell::passes {

/// What the folding rules need of the pass that applies them.
class Folder {
 public:
  Folder() = default;
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  virtual ~Folder() = default;

  virtual const ir::Function& function() const = 0;
  /// The pure operation that gives the value, if it has the opcode.
  virtual const ir::Op* definition(ir::ValueId value, ir::Opcode code) const = 0;
  /// The value of a pure operation, itself folded.
  virtual ir::ValueId emit(ir::Op op, const ir::Type& type) = 0;
};

/// A simpler value with the same bits as the pure operation's result, or ir::kNoValue. The rules fold
/// constants and identities, and turn work on the two halves of a pair into one operation on the pair.
ir::ValueId fold(Folder& folder, const ir::Op& op, const ir::Type& type);

/// Lets an instruction that can pick a byte out of a word take the word.
void fold_operands(const Folder& folder, ir::Op& op);

struct ByteOfWord {
  ir::ValueId word;
  int byte;
};

/// Where a byte was cut from, if from a u32.
std::optional<ByteOfWord> byte_of_word(const Folder& folder, ir::ValueId byte);

}  // namespace swell::passes
