#include "backend/direct/emitter.h"

#include <algorithm>
#include <bit>

namespace swell::backend::direct {
namespace {

constexpr std::int64_t kLeap = 1 << 20;

bool follows(const Operand& before, const Operand& after) {
  return before.is_register() ? after == before.slice(before.count) : after == before.slice(0);
}

}  // namespace

Operands words_of(const Operand& tuple) {
  Operands words(tuple.count);
  for (int i = 0; i < tuple.count; ++i) words[i] = tuple.slice(i);
  return words;
}

std::vector<Run> runs_of(std::span<const Operand> words) {
  std::vector<Run> runs;
  int first = 0;
  for (const Operand& word : words) {
    if (!runs.empty() && follows(runs.back().words, word)) {
      ++runs.back().words.count;
    } else {
      runs.push_back({first, word});
    }
    first += word.count;
  }
  return runs;
}

Operand Emitter::fresh(File file, int words) {
  facts_.push_back({depth()});
  return code_.add_register(file, words);
}

Operand Emitter::incoming(File file, int first, int words) {
  incoming_.push_back(fresh(file, words));
  code_.registers.back().fixed = first;
  return incoming_.back();
}

void Emitter::add(Instruction instruction) {
  instruction.location = location_;
  scopes_.back().instructions.push_back(std::move(instruction));
  ++clock_;
}

std::pair<Operand, Emitter::Scope*> Emitter::find_or_reserve(Key key, File file, int words) {
  for (const Scope& scope : scopes_) {
    if (const auto found = scope.known.find(key); found != scope.known.end()) return {found->second, nullptr};
  }
  const auto loop =
      static_cast<int>(std::ranges::find(scopes_, true, &Scope::is_innermost_loop) - scopes_.begin());
  const bool is_invariant = std::ranges::all_of(std::get<Operands>(key), [&](const Operand& source) {
    return !source.is_virtual() || facts_[source.id].depth < loop;
  });
  const int home = is_invariant ? loop - 1 : depth();
  const Operand result = fresh(file, words);
  facts_.back().depth = home;
  facts_.back().maker = &scopes_[home].known.emplace(std::move(key), result).first->first;
  ++clock_;
  return {result, &scopes_[home]};
}

Operand Emitter::pure(Instruction instruction, File file, int words) {
  const auto [result, scope] =
      find_or_reserve({instruction.sources, instruction.name, instruction.modifiers}, file, words);
  if (scope == nullptr) return result;
  instruction.results.insert(instruction.results.begin(), result);
  instruction.location = location_;
  scope->instructions.push_back(std::move(instruction));
  return result;
}

Operand Emitter::in_vector(const Operand& operand) {
  if (operand.is_per_lane()) return operand;
  return with_bits(tuple(words_of(operand), File::vector), significant_bits(operand));
}

Operand Emitter::in_scalar(const Operand& operand) {
  return operand.is_per_lane() ? tuple(words_of(operand), File::scalar) : operand;
}

Operand Emitter::tuple(std::span<const Operand> words, File file) {
  const std::vector<Run> runs = runs_of(words);
  const auto count = static_cast<int>(words.size());
  const Operand& head = runs[0].words;
  if (runs.size() == 1 && head.file == file && head.first % Register{file, count}.alignment() == 0)
    return head;
  const auto [whole, scope] = find_or_reserve(
      {{words.begin(), words.end()}, file == File::scalar ? "scalars" : "vectors", {}}, file, count);
  if (scope == nullptr) return whole;
  for (const auto& [first, run] : runs) {
    scope->instructions.push_back(make("copy", {whole.slice(first, run.count)}, {run}));
    scope->instructions.back().location = location_;
  }
  return whole;
}

Operand Emitter::pair(std::span<const Operand> words) {
  if (words[0].is_constant() && words[0].bits + 16 <= 80 && words[1].is(words[0].bits <= 64 ? 0 : ~0U))
    return words[0];
  return tuple(words, words[0].is_per_lane() || words[1].is_per_lane() ? File::vector : File::scalar);
}

int Emitter::significant_bits(const Operand& word) const {
  return word.is_constant() ? static_cast<int>(std::bit_width(word.bits)) : facts_[word.id].bits;
}

Operand Emitter::with_bits(const Operand& word, int bits) {
  if (word.is_virtual() && code_.registers[word.id].words == 1)
    facts_[word.id].bits = std::clamp(bits, 0, facts_[word.id].bits);
  return word;
}

Operand Emitter::compare_scalars(const std::string& name, const Operand& a, const Operand& b) {
  const Operands sources = scalar_sources({a, b});
  const Operand mask = fresh(File::scalar, 2);
  facts_.back().uniform = true;
  facts_.back().test = {sources, name, {}};
  test(mask);
  add(make("s_cselect_b64", {mask}, {constant(~0U), constant(0), kScc}));
  return mask;
}

void Emitter::test(const Operand& mask) {
  const std::optional<Key> known = mask.is_virtual() ? facts_[mask.id].test : std::nullopt;
  add(known ? make(std::get<1>(*known), {kScc}, std::get<0>(*known))
            : make("s_cmp_lg_u64", {kScc}, {mask, constant(0)}));
}

std::optional<Operands> Emitter::made_by(const Operand& word, std::string_view name) const {
  const Key* maker = word.is_virtual() && facts_[word.id].depth == depth() ? facts_[word.id].maker : nullptr;
  if (maker == nullptr || std::get<1>(*maker) != name) return std::nullopt;
  return std::get<Operands>(*maker);
}

void Emitter::open(bool is_innermost_loop) {
  scopes_.push_back({is_innermost_loop});
  clock_ += kLeap;
}

std::vector<Instruction> Emitter::close() {
  for (const auto& [key, result] : scopes_.back().known) facts_[result.id].maker = nullptr;
  std::vector<Instruction> region = std::move(scopes_.back().instructions);
  scopes_.pop_back();
  m0().clear();
  clock_ += kLeap;
  return region;
}

void Emitter::append(std::vector<Instruction> region) {
  std::ranges::move(region, std::back_inserter(scopes_.back().instructions));
}

Code Emitter::finish() {
  code_.instructions = std::move(scopes_.front().instructions);
  code_.instructions.insert(code_.instructions.begin(), make("entry", incoming_));
  return std::move(code_);
}

}  // namespace swell::backend::direct
