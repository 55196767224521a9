#pragma once

#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "ir/function.h"

namespace swell::ir {

using ValueSet = std::unordered_set<ValueId>;

/// Visits every operation in order, each before those in its regions.
void walk(Block& block, const std::function<void(Op&)>& visit);
void walk(const Block& block, const std::function<void(const Op&)>& visit);
void walk(const Op& op, const std::function<void(const Op&)>& visit);

/// Visits every block, innermost first, with the operation that holds it (none for the outermost).
void for_each_block(Block& block, const std::function<void(Block&, Op*)>& visit, Op* parent = nullptr);

/// Visits the values that the operation itself uses: operands, mask and symbols.
void for_each_use(const Op& op, const std::function<void(ValueId)>& visit);

/// Whether the operation or any in its regions uses the value.
bool uses(const Op& op, ValueId value);
int count_uses(const Block& block, ValueId value);

/// Whether any operation in the block, at any depth, has the opcode.
bool contains(const Block& block, Opcode code);

/// The largest Access::site in the block.
int last_site(const Block& block);

/// The operation that gives each result. The pointers last until the block changes.
using Definitions = std::unordered_map<ValueId, const Op*>;
Definitions definitions(const Block& block);

/// The operation that gives `value`, if it has the opcode.
const Op* defined_by(const Definitions& definitions, ValueId value, Opcode code);

/// The values that depend on `sources`, through data or through control, and the sources.
ValueSet dependents(const Block& block, ValueSet sources);

/// Whether the operation itself uses any of `values`.
bool uses_any(const Op& op, const ValueSet& values);

/// The positions, ascending, of the block's own operations that `roots` are computed from.
std::vector<std::size_t> backward_slice(const Block& block, ValueSet roots);

/// Whether running the operation at another time, or once more, gives the same results and changes nothing:
/// it is pure, or a plain read of a buffer that the kernel never writes.
bool is_repeatable(const Function& function, const Op& op);

}  // namespace swell::ir
