#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <source_location>
#include <string>
#include <vector>

namespace swell::test {

/// All that decides a case. A key is the path of parts in which a choice was made, and then the line that
/// made it, so that dropping one choice shifts no other. A choice that is left out is 0.
using Choices = std::map<std::string, int>;

/// As "KEY=VALUE,KEY=VALUE", and back.
std::string to_string(const Choices& choices);
Choices parse_choices(const std::string& text);

/// A hash that is the same with every standard library.
std::uint32_t hash_of(const std::string& text);

/// Makes choices, and records them. Callers see to it that a smaller choice gives a simpler case.
class Dice {
 public:
  using Line = std::source_location;

  /// Choices at random.
  explicit Dice(std::uint64_t seed) : seed_(seed) {}
  /// The given choices again.
  explicit Dice(Choices choices) : given_(std::move(choices)) {}

  int below(std::size_t count, Line line = Line::current());
  /// False is the simpler. With a count of 0 it is true only in a replay.
  bool one_in(int count, Line line = Line::current());
  template <class T>
  T pick(const std::vector<T>& choices, Line line = Line::current()) {
    return choices[below(choices.size(), line)];
  }
  int pick(std::initializer_list<int> choices, Line line = Line::current()) {
    return choices.begin()[below(choices.size(), line)];
  }

  /// The choices that are made while it lives belong together, and the shrinker tries to drop them together.
  class Part {
   public:
    explicit Part(Dice& dice, Line line = Line::current());
    Part(Dice& dice, const std::string& label);
    ~Part() { dice_.path_ = outer_; }
    Part(const Part&) = delete;
    Part& operator=(const Part&) = delete;

   private:
    Dice& dice_;
    std::string outer_;
  };

  /// A number for a name, which stays the same when other parts are dropped.
  std::uint32_t tag(Line line = Line::current()) { return hash_of(next_key(std::to_string(line.line()))); }
  /// Those made so far.
  const Choices& choices() const { return made_; }

 private:
  std::string next_key(const std::string& label);
  std::uint32_t roll(const std::string& key) const;
  int record(const std::string& key, int drawn, int largest);

  std::optional<std::uint64_t> seed_;
  Choices given_, made_;
  std::string path_;
  std::map<std::string, int> uses_;
};

}  // namespace swell::test
