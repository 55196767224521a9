#include "swell/schedule.h"

#include <numeric>
#include <set>

#include "lang/trace.h"
#include "support/error.h"

namespace swell {

struct Schedule::Data {
  lang::Directives directives;
};

namespace {

// Far beyond any chip, so that arithmetic on these counts cannot overflow.
constexpr std::int64_t kMaxCount = 1024;

void check_count(std::string_view what, std::int64_t value, std::int64_t least, std::int64_t most,
                 const Location& location) {
  if (value < least || value > most)
    fail_at(location, "{} is {}; it must be from {} to {}", what, value, least, most);
}

void set(lang::PerDim& numbers, std::string_view what, const DimValue& number, std::int64_t most,
         const Location& location) {
  check_count(fmt::format("{} along {}", what, number.dim.name()), number.value, 1, most, location);
  numbers[number.dim.name()] = {number.value, location};
}

}  // namespace

const lang::Directives& Internal::directives(const Schedule& schedule) { return schedule.data_->directives; }
const lang::Directives& lang::directives_of(const Schedule& schedule) {
  return Internal::directives(schedule);
}

std::int64_t lang::number_for(const PerDim& numbers, const std::string& dim, std::int64_t otherwise) {
  const auto found = numbers.find(dim);
  return found == numbers.end() ? otherwise : found->second.value;
}

Schedule::Schedule() : data_(std::make_unique<Data>()) {}
Schedule::Schedule(const Schedule& other) : data_(std::make_unique<Data>(*other.data_)) {}
Schedule::~Schedule() = default;

Schedule& Schedule::operator=(const Schedule& other) {
  if (this != &other) *data_ = *other.data_;
  return *this;
}

Schedule& Schedule::tile(const std::vector<DimValue>& sizes, Location location) {
  for (const DimValue& size : sizes) set(data_->directives.tile, "the tile", size, lang::kMaxTile, location);
  return *this;
}

Schedule& Schedule::waves(const std::vector<DimValue>& counts, Location location) {
  for (const DimValue& count : counts)
    set(data_->directives.waves, "the number of waves", count, kMaxCount, location);
  return *this;
}

Schedule& Schedule::assume(const Assumption& assumption, Location location) {
  if (assumption.remainder != 0) {
    fail_at(location, "an assumption must have the form {} % n == 0", assumption.dim.name());
  }
  check_count("the assumed divisor", assumption.divisor, 1, lang::kMaxSize, location);
  lang::PerDim& divisors = data_->directives.divisors;
  const std::int64_t both =
      std::lcm(assumption.divisor, lang::number_for(divisors, assumption.dim.name(), 1));
  set(divisors, "the assumed divisor", {assumption.dim, both}, lang::kMaxSize, location);
  return *this;
}

Schedule& Schedule::stage(const std::vector<std::string>& names, const Staging& staging, Location location) {
  check_count("`ahead`", staging.ahead, 0, 63, location);
  check_count("`slots`", staging.slots, 0, 64, location);
  if (staging.by == Role::producer && staging.into == Memory::registers) {
    fail_at(location, "producers cannot fill other waves' registers; stage into shared memory");
  }
  for (const std::string& name : names) data_->directives.stages[name] = {staging, location};
  return *this;
}

Schedule& Schedule::cut(const Dim& dim, int pieces, Location location) {
  set(data_->directives.cut, "the number of pieces", {dim, pieces}, kMaxCount, location);
  return *this;
}

Schedule& Schedule::divide(const Dim& dim, int pieces, Location location) {
  set(data_->directives.divide, "the number of pieces", {dim, pieces}, 16, location);
  return *this;
}

Schedule& Schedule::split(const Dim& dim, int parts, Reduction reduction, Location location) {
  lang::PerDim split;
  set(split, "the number of parts", {dim, parts}, lang::kMaxSize, location);
  data_->directives.split = std::move(split);
  data_->directives.reduction = reduction;
  return *this;
}

Schedule& Schedule::unroll(const Dim& dim, int steps, Location location) {
  set(data_->directives.unroll, "the number of unrolled steps", {dim, steps}, 16, location);
  return *this;
}

Schedule& Schedule::drain(bool on) {
  data_->directives.drain = on;
  return *this;
}

Schedule& Schedule::phases(const std::vector<std::vector<Work>>& phases, Location location) {
  for (const std::vector<Work>& phase : phases) {
    for (const Work& work : phase)
      check_count("`ahead`", work.ahead, 0, work.kind == Work::Kind::read ? 1 : 0, location);
  }
  data_->directives.phases = {phases, location};
  return *this;
}

Schedule& Schedule::interleave(bool on) {
  data_->directives.interleave = on;
  data_->directives.ratio.reset();
  return *this;
}

Schedule& Schedule::interleave(const Ratio& ratio, Location location) {
  for (const int count : {ratio.products, ratio.global, ratio.shared})
    check_count("a term of the ratio", count, 1, kMaxCount, location);
  data_->directives.interleave = true;
  data_->directives.ratio = ratio;
  return *this;
}

Schedule& Schedule::stagger(bool on, Location location) {
  data_->directives.stagger = {on, location};
  return *this;
}

Schedule& Schedule::teams(int count, Location location) {
  check_count("the number of teams", count, 1, 2, location);
  data_->directives.teams = {count, location};
  return *this;
}

Schedule& Schedule::prioritize_products(bool on) {
  data_->directives.prioritize_products = on;
  return *this;
}

Schedule& Schedule::instruction(int rows, Location location) {
  check_count("the instruction's rows", rows, 1, kMaxCount, location);
  data_->directives.instruction_rows = {rows, location};
  return *this;
}

Schedule& Schedule::accumulate(Accumulate mode) {
  data_->directives.accumulate = mode;
  return *this;
}

Schedule& Schedule::spread_over_dies(bool on) {
  data_->directives.spread_over_dies = on;
  return *this;
}

Schedule& Schedule::overlap_products(bool overlap) {
  data_->directives.overlap_products = overlap;
  return *this;
}

Schedule& Schedule::defer_products(bool on) {
  data_->directives.defer_products = on;
  return *this;
}

Schedule& Schedule::persistent(int per_processor, Location location) {
  check_count("the number of workgroups for each processor", per_processor, 1, kMaxCount, location);
  data_->directives.persistent = per_processor;
  return *this;
}

Schedule& Schedule::dependent_launch(bool on) {
  data_->directives.dependent_launch = on;
  return *this;
}

Schedule& Schedule::cluster(const Dim& dim, int workgroups, Location location) {
  data_->directives.cluster.clear();
  set(data_->directives.cluster, "the cluster", {dim, workgroups}, kMaxCount, location);
  return *this;
}

Schedule& Schedule::bands(const Dim& dim, int tiles, Location location) {
  data_->directives.bands.clear();
  set(data_->directives.bands, "the band", {dim, tiles}, kMaxCount, location);
  return *this;
}

Schedule& Schedule::mirror(const Dim& dim, Location location) {
  data_->directives.mirror = {{dim.name(), {2, location}}};
  return *this;
}

Schedule& Schedule::balance(const Dim& dim, const std::vector<int>& lengths, Location location) {
  const std::set<int, std::greater<>> distinct(lengths.begin(), lengths.end());
  check_count("the number of lengths", std::ssize(distinct), 0, 7, location);
  for (const int length : distinct) {
    if (length <= 0 || length % 8 != 0)
      fail_at(location, "a length along {} is {}; it must be a positive multiple of 8", dim.name(), length);
  }
  data_->directives.balance = {{dim.name(), {distinct.begin(), distinct.end()}}, location};
  return *this;
}

Schedule& Schedule::coalesce(bool on) {
  data_->directives.coalesce = on;
  return *this;
}

Schedule& Schedule::linearize(bool on) {
  data_->directives.linearize = on;
  return *this;
}

}  // namespace swell
