#include "passes/widen_accesses.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <ranges>
#include <tuple>
#include <utility>

#include "ir/builder.h"
#include "ir/walk.h"

namespace swell::passes {
namespace {

using ir::Opcode;
using ir::ValueId;

/// What accesses must share to merge: their window, kind, memory, type, flags, mask, guards, and their
/// address but for its constant.
using Key = std::tuple<int, Opcode, int, Scalar, bool, int, int, ValueId, std::vector<Expr>, Expr>;

/// The positions in the block of a group's accesses, by the constant of their address.
using Group = std::map<std::int64_t, std::vector<std::size_t>>;

ValueId accessed_value(const ir::Op& op) {
  return op.code == Opcode::load ? op.result() : op.operands.front();
}

/// Whether it adds to 16-bit floats in global memory, which a chip does in pairs, and gives nothing.
bool adds_halves(const ir::Function& function, const ir::Op& op) {
  return op.code == Opcode::atomic_add && op.results.empty() &&
         op.get<ir::Access>().buffer != ir::kSharedMemory &&
         byte_size(function.type(op.operands.front()).element) == 2;
}

void drop_unused_sums(ir::Function& function) {
  ir::ValueSet used;
  ir::walk(function.body,
           [&](const ir::Op& op) { ir::for_each_use(op, [&](ValueId value) { used.insert(value); }); });
  ir::walk(function.body, [&](ir::Op& op) {
    if (op.code == Opcode::atomic_add && op.get<ir::Access>().buffer != ir::kSharedMemory &&
        !used.contains(op.result()))
      op.results.clear();
  });
}

/// Loads may change places with each other, and so may the stores or the additions of one tile.
std::map<Key, Group> group_accesses(const ir::Function& function, const ir::Block& block) {
  std::map<Key, Group> groups;
  int window = 0, storing_site = 0;
  for (std::size_t position = 0; position < block.ops.size(); ++position) {
    const ir::Op& op = block.ops[position];
    if (ir::info(op.code).effect <= ir::OpcodeInfo::Effect::pure) continue;
    const bool merges = (op.code == Opcode::load || op.code == Opcode::store || adds_halves(function, op)) &&
                        !op.get<ir::Access>().is_volatile && !op.get<ir::Access>().transposed;
    const int site = merges && op.code != Opcode::load ? op.get<ir::Access>().site : 0;
    if (std::exchange(storing_site, site) != site || !merges) ++window;
    if (!merges) continue;
    const auto& access = op.get<ir::Access>();
    const Key key{window,
                  op.code,
                  access.buffer,
                  function.type(accessed_value(op)).element,
                  access.non_temporal,
                  access.swizzle_bytes,
                  access.peer,
                  op.mask,
                  op.guards,
                  op.indices.front().variable_part()};
    groups[key][op.indices.front().constant()].push_back(position);
  }
  return groups;
}

ir::Type wide_type(int bytes) {
  return bytes == 2 ? ir::Type{Scalar::u16} : ir::vector_of(Scalar::u32, bytes / 4);
}

/// The element at byte `offset` of a wide value.
ValueId element_of(ir::Builder& builder, ValueId wide, int offset, Scalar element) {
  const ir::Type type = builder.function().type(wide);
  ValueId word =
      type.width == 1
          ? builder.add({Opcode::cast, {wide}}, {Scalar::u32})
          : builder.add({Opcode::extract, {wide}, {}, ir::Bits{static_cast<std::uint64_t>(offset / 4)}},
                        {Scalar::u32});
  if (byte_size(element) < 4) {
    word = builder.compute(Opcode::shift_right, {word, builder.index(offset % 4 * 8, Scalar::u32)});
    word = builder.add({Opcode::cast, {word}}, {byte_size(element) == 2 ? Scalar::u16 : Scalar::u8});
  }
  return builder.add({Opcode::bitcast, {word}}, {element});
}

/// Up to four bytes of elements as a word.
ValueId word_of(ir::Builder& builder, std::span<const ValueId> elements) {
  const Scalar element = builder.function().type(elements.front()).element;
  if (byte_size(element) > 1) {
    const ValueId whole = elements.size() == 1 ? elements.front()
                                               : builder.add({Opcode::pack, {elements[0], elements[1]}},
                                                             ir::vector_of(element, 2));
    return builder.add({Opcode::bitcast, {whole}}, {Scalar::u32});
  }
  if (is_float(element) && elements.size() == 4)
    return builder.add({Opcode::pack, {elements.begin(), elements.end()}}, {Scalar::u32});
  ValueId word = builder.index(0, Scalar::u32);
  for (std::int64_t i = 0; i < std::ssize(elements); ++i) {
    const ValueId byte = builder.add(
        {Opcode::cast, {builder.add({Opcode::bitcast, {elements[i]}}, {Scalar::u8})}}, {Scalar::u32});
    word = builder.compute(
        Opcode::bit_or,
        {word, builder.compute(Opcode::shift_left, {byte, builder.index(8 * i, Scalar::u32)})});
  }
  return word;
}

class Widener {
 public:
  Widener(ir::Function& function, ir::Block& block, int max_bytes)
      : function_(function), block_(block), max_bytes_(max_bytes) {}

  void run() {
    for (const auto& [key, group] : group_accesses(function_, block_)) {
      for (auto first = group.begin(); first != group.end();) first = merge_from(group, first);
    }
    std::vector<ir::Op> old = std::exchange(block_.ops, {});
    for (std::size_t position = 0; position < old.size(); ++position) {
      const auto found = replacements_.find(position);
      if (found == replacements_.end()) {
        block_.ops.push_back(std::move(old[position]));
      } else {
        std::ranges::move(found->second, std::back_inserter(block_.ops));
      }
    }
  }

 private:
  using Run = std::ranges::subrange<Group::const_iterator>;

  /// Merges the longest aligned run that starts at `first`, and gives what follows it.
  Group::const_iterator merge_from(const Group& group, Group::const_iterator first) {
    const ir::Op& op = block_.ops[first->second.front()];
    const int element_bytes = byte_size(function_.type(accessed_value(op)).element);
    const bool adds = op.code == Opcode::atomic_add;
    const int max_bytes = adds ? std::min(max_bytes_, 4) : max_bytes_;
    int present = 0;
    for (auto next = first;
         next != group.end() && next->first == first->first + present && present < max_bytes; ++next) {
      // A later store replaces an earlier one to the same place, but each addition counts.
      if (adds && next->second.size() > 1) break;
      present += element_bytes;
    }
    const auto aligned = static_cast<int>(
        std::gcd(std::gcd(op.indices.front().variable_part().known_divisor(), first->first), max_bytes_));
    const int bytes =
        element_bytes > 4
            ? element_bytes
            : std::max(element_bytes,
                       std::min<int>(aligned, static_cast<int>(std::bit_floor<unsigned>(present))));
    const int buffer = op.get<ir::Access>().buffer;
    if (buffer != ir::kSharedMemory && bytes < max_bytes && first == group.begin()) {
      const char* reason = present >= 2 * bytes ? "its address is not known to be aligned to more"
                           : op.guards.empty()
                               ? "no more neighbours are known to lie in one thread"
                               : "no more neighbours are known to lie in one thread and under one mask";
      function_.note(op.location, fmt::format("{} is accessed {} bytes at a time: {}",
                                              function_.buffers[buffer].name, bytes, reason));
    }
    const Run run(first, std::next(first, bytes / element_bytes));
    if (op.code == Opcode::load) {
      merge_loads(run, bytes, bytes > element_bytes);
    } else if (bytes > element_bytes) {
      merge_stores(run, bytes);
    }
    return run.end();
  }

  /// One load in the place of the first, and in the place of each the code that takes its element.
  void merge_loads(const Run& run, int bytes, bool widens) {
    std::size_t earliest = block_.ops.size();
    for (const auto& [offset, positions] : run) earliest = std::min(earliest, positions.front());
    const ir::Op& lowest = block_.ops[run.front().second.front()];
    const ir::Type element = function_.type(lowest.result());
    const ValueId wide =
        ir::Builder(function_, replacements_[earliest]).add(lowest, widens ? wide_type(bytes) : element);
    for (const auto& [offset, positions] : run) {
      for (const std::size_t position : positions) {
        ir::Builder builder(function_, replacements_[position], block_.ops[position].location);
        const ValueId value =
            widens ? element_of(builder, wide, static_cast<int>(offset - run.front().first), element.element)
                   : wide;
        builder.add({.code = Opcode::bitcast, .operands = {value}, .results = block_.ops[position].results});
      }
    }
  }

  /// One store in the place of the last.
  void merge_stores(const Run& run, int bytes) {
    std::size_t latest = 0;
    std::vector<ValueId> elements;
    for (const auto& [offset, positions] : run) {
      for (const std::size_t position : positions) replacements_[position];
      latest = std::max(latest, positions.back());
      elements.push_back(block_.ops[positions.back()].operands.front());
    }
    ir::Op store = block_.ops[run.front().second.front()];
    ir::Builder builder(function_, replacements_[latest], store.location);
    if (store.code == Opcode::atomic_add) {
      store.operands = {
          builder.add({Opcode::pack, elements}, ir::vector_of(function_.type(elements.front()).element, 2))};
      return builder.add(std::move(store));
    }
    const ir::Type type = wide_type(bytes);
    const std::size_t per_word = elements.size() / type.width;
    std::vector<ValueId> words;
    for (std::size_t first = 0; first < elements.size(); first += per_word)
      words.push_back(word_of(builder, std::span(elements).subspan(first, per_word)));
    store.operands = {builder.add({type.width == 1 ? Opcode::cast : Opcode::pack, words}, type)};
    builder.add(std::move(store));
  }

  ir::Function& function_;
  ir::Block& block_;
  int max_bytes_;
  std::map<std::size_t, std::vector<ir::Op>> replacements_;
};

}  // namespace

void widen_accesses(ir::Function& function, int max_bytes) {
  drop_unused_sums(function);
  ir::for_each_block(function.body,
                     [&](ir::Block& block, ir::Op*) { Widener(function, block, max_bytes).run(); });
}

}  // namespace swell::passes
