#pragma once

#include "draft.h"

namespace swell::test {

/// What a block of a random body can use. An inner block gets a copy.
struct Scope {
  /// A known value along these dimensions, or a new one.
  Tile fetch(const std::string& names, Dice::Line line = Dice::Line::current());
  /// The same along only some of them.
  Tile fetch_part(const std::string& names);
  /// Mostly the current tile of an input; else it is shifted, gathered, at any index, volatile or masked.
  Tile read_input(Scalar type, const std::string& names);
  /// Some arithmetic on sizes and on positions along these dimensions.
  Index random_index(const std::string& names, int depth = 3);

  Dim one_of(const std::string& names) { return dice.pick(dims_of(names)); }
  std::string in_any_order(std::string names);

  /// A tensor of which no other workgroup touches this one's tile, and whose tile has been written.
  struct Own {
    Tensor tensor;
    Scalar type;
    std::string names;
    bool is_shared;
  };

  Dice& dice;
  Draft& draft;
  /// By type and dimensions, for all scopes.
  std::map<std::pair<Scalar, std::string>, Tensor>& inputs;
  /// f32 [M, N].
  Tiles sums;
  /// i32, by their dimensions' names: "", "M", "N", "K", "MN", "MK" or "NK".
  std::map<std::string, Tiles> values;
  std::vector<Own> owned;
  int depth = 0;
  bool in_k = false;
};

/// Adds to one of the sums, inside a loop over K.
void add_product(Scope& scope);

/// Anything but a loop or a branch.
void add_plain_statement(Scope& scope);

}  // namespace swell::test
