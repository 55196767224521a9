#pragma once

#include <optional>

#include "worker.h"

namespace swell::test {

/// The first words of a message, without its places, names and numbers: what faults of one kind share.
std::string gist_of(const std::string& message);

/// Runs random trials on one device.
class Search {
 public:
  using Generate = std::function<Trial(Dice&, const std::string& device)>;

  /// `instance` is a device's name, and perhaps a back end after a space. One trial may take `seconds`.
  explicit Search(const std::string& instance, Generate generate = random_trial, double seconds = 60);

  /// Each instance has other trials for the same seeds.
  Verdict run(std::uint64_t seed);
  Verdict run(const Choices& choices);

  Choices choices_of(std::uint64_t seed) const;
  std::string describe(const Choices& choices) const;

  /// Drops and lowers choices for as long as a fault with the same gist remains, in at most `attempts` runs.
  Choices shrink(Choices choices, const std::string& message, int attempts);

 private:
  Dice dice_for(std::uint64_t seed) const;
  Verdict answer(const std::string& request);

  std::string instance_, device_name_;
  Generate generate_;
  /// Only the worker opens it.
  std::optional<Device> device_;
  Worker worker_;
};

}  // namespace swell::test
