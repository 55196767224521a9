#include "search.h"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <sstream>

namespace swell::test {
namespace {

/// Each part and each choice, those that hold others first.
std::set<std::string> prefixes_of(const Choices& choices) {
  std::set<std::string> prefixes;
  for (const auto& [key, value] : choices) {
    for (std::size_t dot = key.find('.'); dot != std::string::npos; dot = key.find('.', dot + 1))
      prefixes.insert(key.substr(0, dot + 1));
    prefixes.insert(key);
  }
  return prefixes;
}

Choices without(Choices choices, const std::string& prefix) {
  std::erase_if(choices, [&](const auto& choice) {
    return prefix.ends_with('.') ? choice.first.starts_with(prefix) : choice.first == prefix;
  });
  return choices;
}

}  // namespace

std::string gist_of(const std::string& message) {
  constexpr int kWords = 6;
  std::istringstream line(message.substr(0, message.find('\n')));
  std::string gist;
  int count = 0;
  for (std::string word; count < kWords && line >> word;) {
    if (word.find_first_of("0123456789'") == std::string::npos) gist += (count++ == 0 ? "" : " ") + word;
  }
  return gist;
}

Search::Search(const std::string& instance, Generate generate, double seconds)
    : instance_(instance),
      device_name_(instance.substr(0, instance.find(' '))),
      generate_(std::move(generate)),
      worker_(std::bind_front(&Search::answer, this), seconds) {}

Verdict Search::run(std::uint64_t seed) { return worker_.ask("#" + std::to_string(seed)); }

Verdict Search::run(const Choices& choices) { return worker_.ask(to_string(choices)); }

Dice Search::dice_for(std::uint64_t seed) const {
  return Dice(seed + (std::uint64_t{hash_of(instance_)} << 32));
}

Choices Search::choices_of(std::uint64_t seed) const {
  Dice dice = dice_for(seed);
  generate_(dice, device_name_);
  return dice.choices();
}

std::string Search::describe(const Choices& choices) const {
  Dice dice(choices);
  return to_string(generate_(dice, device_name_));
}

Verdict Search::answer(const std::string& request) {
  if (!device_) {
    if (instance_ != device_name_)
      setenv("SWELL_BACKEND", instance_.substr(device_name_.size() + 1).c_str(), 1);
    // No kernel comes twice.
    setenv("SWELL_CACHE_MEGABYTES", "0", 1);
    setenv("CUDA_CACHE_DISABLE", "1", 1);
    try {
      device_ = Device::open(device_name_);
    } catch (const Error& error) {
      return {Verdict::Kind::no_device, error.what()};
    }
  }
  Dice dice =
      request.starts_with('#') ? dice_for(std::stoull(request.substr(1))) : Dice(parse_choices(request));
  return compare_with_cpu(generate_(dice, device_name_), *device_);
}

Choices Search::shrink(Choices choices, const std::string& message, int attempts) {
  std::set<Choices> tried = {choices};
  const auto take = [&](const Choices& smaller) {
    if (attempts <= 0 || smaller == choices) return false;
    // Some choices may no longer be asked for.
    Dice dice(smaller);
    generate_(dice, device_name_);
    if (!tried.insert(dice.choices()).second) return false;
    --attempts;
    const Verdict verdict = run(dice.choices());
    if (verdict.kind != Verdict::Kind::fault || gist_of(verdict.message) != gist_of(message)) return false;
    choices = dice.choices();
    return true;
  };
  const auto lower = [&](const std::string& key, int value) {
    Choices smaller = choices;
    smaller[key] = value;
    return take(smaller);
  };
  for (Choices before; before != choices;) {
    before = choices;
    for (const std::string& prefix : prefixes_of(before)) take(without(choices, prefix));
    for (const auto& [key, value] : before) {
      while (choices.contains(key) && (lower(key, choices.at(key) / 2) || lower(key, choices.at(key) - 1))) {
      }
    }
  }
  return choices;
}

}  // namespace swell::test
