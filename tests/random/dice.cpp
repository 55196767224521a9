#include "dice.h"

#include <algorithm>
#include <sstream>

namespace swell::test {

std::string to_string(const Choices& choices) {
  std::string text;
  for (const auto& [key, value] : choices)
    text += (text.empty() ? "" : ",") + key + "=" + std::to_string(value);
  return text;
}

Choices parse_choices(const std::string& text) {
  Choices choices;
  std::istringstream stream(text);
  for (std::string key, value; std::getline(stream, key, '=') && std::getline(stream, value, ',');)
    choices[key] = std::stoi(value);
  return choices;
}

std::uint32_t hash_of(const std::string& text) {
  std::uint64_t hash = 0;
  for (const char letter : text) {
    hash = (hash + letter + 1) * 0x9E3779B97F4A7C15;
    hash ^= hash >> 29;
  }
  return hash * 0xBF58476D1CE4E5B9 >> 32;
}

int Dice::below(std::size_t count, Line line) {
  const std::string key = next_key(std::to_string(line.line()));
  return record(key, static_cast<int>(roll(key) % count), static_cast<int>(count) - 1);
}

bool Dice::one_in(int count, Line line) {
  const std::string key = next_key(std::to_string(line.line()));
  return record(key, count > 0 && roll(key) % count == 0 ? 1 : 0, 1) == 1;
}

Dice::Part::Part(Dice& dice, Line line) : Part(dice, std::to_string(line.line())) {}

Dice::Part::Part(Dice& dice, const std::string& label) : dice_(dice), outer_(dice.path_) {
  dice.path_ = dice.next_key(label) + ".";
}

std::string Dice::next_key(const std::string& label) {
  const int earlier = uses_[path_ + label]++;
  return path_ + label + (earlier == 0 ? "" : "+" + std::to_string(earlier));
}

std::uint32_t Dice::roll(const std::string& key) const {
  return hash_of(std::to_string(seed_.value_or(0)) + " " + key);
}

int Dice::record(const std::string& key, int drawn, int largest) {
  const int value = seed_ ? drawn : std::clamp(given_[key], 0, largest);
  if (value != 0) made_[key] = value;
  return value;
}

}  // namespace swell::test
