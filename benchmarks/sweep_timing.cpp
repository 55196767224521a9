#include "sweep_timing.h"

#include <fmt/format.h>
#include <sys/file.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "formats/parts.h"
#include "gemm_batches.h"
#include "gemm_kernel.h"
#include "random_data.h"
#include "runtime/executor.h"
#include "runtime/timer.h"
#include "support/error.h"

namespace swell::sweep {
namespace {

using kernels::GemmProblem;

// The sets are as many as the tuner's.
constexpr int kRounds = 3, kMostInputSets = 48;

/// A matrix that repeats the bytes of a small random one, since quantizing a large one takes seconds.
PackedMatrix random_matrix(const Packing& packing, std::int64_t rows, std::int64_t columns) {
  constexpr std::int64_t kSampleRows = 192, kSampleColumns = 1088;
  const Array numbers = cli::random_normal(bf16, {kSampleRows, kSampleColumns}, rows);
  const PackedMatrix sample =
      packing.format == Format::bf16
          ? wrap(packing, kSampleRows, kSampleColumns, numbers.view())
          : pack(quantize(numbers.view(), packing.format, packing.scaling), packing.layout);
  std::vector<Array> parts = zeroed_parts(packing, rows, columns);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::span from = sample.parts()[i].array.bytes();
    const std::span to = parts[i].bytes();
    for (std::size_t at = 0; at < to.size(); at += from.size())
      std::memcpy(&to[at], from.data(), std::min(from.size(), to.size() - at));
  }
  return {packing, rows, columns, std::move(parts)};
}

/// Copies of the tensors for the largest batch.
class Operands {
 public:
  Operands(const Device& device, const GemmProblem& problem) : problem_(problem) {
    const std::int64_t m = 4 * kernels::tiles(*problem.m, 4), n = *problem.n, k = *problem.k;
    const PackedMatrix a = random_matrix(problem.a, m, k), b = random_matrix(problem.b, n, k);
    const std::int64_t bytes =
        kernels::bytes_of(problem.a, m, k) + kernels::bytes_of(problem.b, n, k) + 2 * m * n;
    for (int set = std::min(kMostInputSets, runtime::input_set_count(device, bytes) + 1); set > 0; --set)
      sets_.push_back({device.upload(a), device.upload(b), device.allocate(bf16, {m, n})});
  }

  std::vector<Arguments> arguments(std::int64_t m) const {
    std::vector<Arguments> all;
    for (const auto& [whole_a, b, whole_c] : sets_) {
      TensorView a = whole_a, c = whole_c;
      const std::vector<PartSpec> specs = part_specs(problem_.a, m, *problem_.k);
      for (std::size_t i = 0; i < specs.size(); ++i) a.parts[i].shape = specs[i].shape;
      if (problem_.scales_by_block) a.parts[1].strides = {1, a.shape[0]};
      a.shape[0] = c.shape[0] = c.parts[0].shape[0] = m;
      all.push_back({{"a", a}, {"b", b}, {"c", c}});
    }
    return all;
  }

 private:
  GemmProblem problem_;
  std::vector<std::array<DeviceTensor, 3>> sets_;
};

/// By their schedules.
using Kernels = std::map<std::string, JitKernel>;

std::optional<CompiledKernel> load(const Device& device, const Trial& trial, const Arguments& arguments,
                                   Kernels& known) try {
  GemmProblem problem = trial.what.problem();
  // Few kernels then serve all batches.
  if (!trial.is_default() || trial.what.at_launch == AtLaunch::all)
    problem.batches = kernels::distinct_batches();
  Schedule schedule = kernels::gemm_schedule(
      trial.is_default() ? problem : with_plan(problem, trial.plan(), trial.most_stages));
  schedule.accumulate(problem.accumulate);
  const Dim M("M"), N("N"), K("K");
  JitOptions options;
  if (trial.what.at_launch == AtLaunch::m) options.dynamic = {M};
  if (trial.what.at_launch == AtLaunch::all) {
    options.dynamic = {M, N, K};
    schedule.assume(N % 64 == 0).assume(K % problem.k_multiple == 0);
  }
  CompiledKernel kernel =
      known
          .try_emplace(to_string(schedule), kernels::gemm_kernel(problem.a, problem.b, bf16), schedule,
                       options)
          .first->second.variant(problem.target, arguments);
  const runtime::Program& program = runtime::Access::program_of(kernel);
  runtime::Access::executor_of(device).load(program);
  const cuda::Module& module = program.modules.begin()->second;
  if (module.log.find("serialized") != std::string::npos || module.local_bytes > 0)
    fmt::print(stderr, "{}: spills {} bytes, or is serialized\n", to_line(trial), module.local_bytes);
  return kernel;
} catch (const Error& error) {
  if (error.kind() != Error::Kind::bad_input) throw;
  fmt::print(stderr, "{}: {}\n", to_line(trial), error.what());
  return std::nullopt;
}

std::shared_ptr<std::FILE> take_turn(const std::string& lock_file) {
  std::FILE* file = std::fopen(lock_file.c_str(), "ae");
  if (file == nullptr || flock(fileno(file), LOCK_EX) != 0) fail("cannot lock {}", lock_file);
  return {file, [](std::FILE* each) { std::fclose(each); }};
}

}  // namespace

void time_trials(const Device& device, const std::vector<std::vector<Trial>>& trials,
                 const std::string& lock_file) {
  const Operands operands(device, trials.front().front().what.problem());
  Kernels known;
  for (const std::vector<Trial>& wanted : trials) {
    std::vector<Trial> batch;
    const std::vector<Arguments> sets = operands.arguments(wanted.front().what.m);
    std::vector<runtime::Contender> contenders;
    for (const Trial& trial : wanted) {
      const std::optional<CompiledKernel> kernel = load(device, trial, sets.front(), known);
      if (!kernel) continue;
      batch.push_back(trial);
      runtime::Contender& calls = contenders.emplace_back();
      for (const Arguments& set : sets)
        calls.emplace_back([&device, kernel, &set](Stream stream) { kernel->launch(device, set, stream); });
    }
    auto turn = take_turn(lock_file);
    const std::vector<double> times = runtime::time_microseconds(device, contenders, kRounds);
    turn.reset();
    for (std::size_t i = 0; i < times.size(); ++i) {
      batch[i].microseconds = times[i];
      fmt::print("{}\n", to_line(batch[i]));
    }
    std::fflush(stdout);
  }
}

}  // namespace swell::sweep
