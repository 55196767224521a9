#include "random_data.h"

#include <unistd.h>

#include <algorithm>
#include <random>

#include "formats/views.h"
#include "support/error.h"
#include "support/threads.h"

namespace swell::cli {
namespace {

constexpr int kTableBits = 16;
constexpr std::int64_t kElementsPerTask = 1 << 18;

}  // namespace

Array random_normal(Scalar type, const Shape& shape, std::uint64_t seed) {
  ensure(type == bf16 || type == f16, "random_normal makes only 16-bit floats");
  // These types have so few values that picking from a table of samples is as good as drawing each one.
  std::mt19937_64 engine(seed);
  std::normal_distribution<double> normal;
  std::vector<double> samples(1 << kTableBits);
  for (double& sample : samples) sample = normal(engine);
  const Array table = Array::from_doubles(type, {std::ssize(samples)}, samples);

  Array result(type, shape);
  parallel_for_ranges(result.size(), kElementsPerTask, [&](std::int64_t begin, std::int64_t end) {
    const std::uint16_t* const from = table.as<std::uint16_t>().data();
    std::uint16_t* const to = result.as<std::uint16_t>().data();
    RandomBits random(seed, begin);
    std::uint64_t bits = 0;
    for (std::int64_t i = begin; i < end; ++i, bits >>= kTableBits) {
      if ((i - begin) % (64 / kTableBits) == 0) bits = random.next();
      to[i] = from[static_cast<std::uint16_t>(bits)];
    }
  });
  return result;
}

Array poisoned(Scalar type, const Shape& shape) {
  require_host_memory(static_cast<double>(dense_byte_size(type, shape)));
  Array result(type, shape);
  std::ranges::fill(result.bytes(), std::byte{0xFF});
  return result;
}

void require_host_memory(double bytes) {
  const double present =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  if (bytes > present) {
    fail(
        "cannot allocate about {:.3g} bytes for these sizes: the host has {:.3g} of memory; use smaller "
        "sizes",
        bytes, present);
  }
}

}  // namespace swell::cli
