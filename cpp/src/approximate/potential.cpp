#include "approximate/potential.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"

namespace bayesweave {
namespace {

using kernels::kRowRank;
using kernels::kRowTail;
using kernels::kRowVariance;

constexpr double kMostNumbers = 1U << 25U;
constexpr std::size_t kProductWorkBetweenInterrupts = 1U << 18U;
/// A coefficient that is this far below its terms is rounding error.
constexpr double kCancelled = 1e-12;
/// Turns successive ranks into directions with no pattern.
constexpr double kGoldenAngle = 2.399963229728653;

/// Appends to `result` the product of one component of each side.
void append_product(const Potential& left, std::size_t first, const Potential& right,
                    std::size_t second, Potential& result) {
  thread_local std::vector<double> scratch;
  scratch.resize(std::max(scratch.size(), kernels::row_scratch_size(left.columns)));
  const std::size_t before = result.rows.size();
  result.rows.resize(before + result.height * result.row_size());
  const auto scale = kernels::active<kernels::Messages>().multiply_rows(
      {left.columns,
       left.columns - result.columns,
       {left.component(first), right.component(second)},
       {left.height, right.height}},
      scratch.data(), result.rows.data() + before);
  if (scale.log == kImpossible && scale.point_masses > 0) {
    result.rows.resize(before);
    return;
  }
  if (!std::isfinite(scale.log)) throw Overflow();
  const Wide weight = left.weights[first] * right.weights[second];
  const bool is_moderate = std::abs(scale.log) < kLogOfWideUnit;
  result.weights.push_back(weight * (is_moderate
                                         ? Wide::scaled(std::exp(scale.log), 0, scale.point_masses)
                                         : wide_from_log(scale.log, scale.point_masses)));
}

Potential power(Potential potential, double exponent) {
  for (std::size_t part = 0; part < potential.size(); ++part) {
    double log = exponent * log_of(potential.weights[part]);
    for (std::size_t index = 0; index < potential.height; ++index) {
      double* tail = potential.row(part * potential.height + index) + potential.columns;
      if (tail[kRowRank] == Potential::kAbsent) continue;
      const double spread = 2 * std::numbers::pi * tail[kRowVariance];
      log += ((1 - exponent) * std::log(spread) - std::log(exponent)) / 2;
      tail[kRowVariance] /= exponent;
    }
    potential.weights[part] = wide_from_log(log, 0);
  }
  return potential;
}

bool is_smooth(const Potential& potential) {
  for (std::size_t at = potential.columns + kRowRank; at < potential.rows.size();
       at += potential.row_size()) {
    if (potential.rows[at] >= Potential::kExact) return false;
  }
  return std::ranges::all_of(potential.weights, [](Wide weight) { return weight.rank == 0; });
}

}  // namespace

Potential Potential::flat(std::size_t columns, std::size_t rows) {
  return {columns, rows, {to_wide(1.0)}, std::vector<double>(rows * (columns + kRowTail))};
}

Potential Potential::operator[](std::size_t index) const {
  return {columns, height, {weights[index]}, {component(index), component(index + 1)}};
}

void Potential::finish_row(std::size_t index, double constant, double variance, double exact_rank,
                           double magnitude) {
  double* tail = row(index) + columns;
  tail[0] = constant;
  tail[kRowVariance] = variance > 0 ? variance : 1;
  tail[kRowRank] = variance > 0 ? kNoisy : exact_rank;
  if (variance > 0) return;
  const double angle = kGoldenAngle * std::fmod(exact_rank, 1'000'003);
  tail[1] = magnitude * std::cos(angle);
  tail[2] = magnitude * std::sin(angle);
}

void Potential::add(const Potential& other, Wide scale) {
  for (const Wide weight : other.weights) weights.push_back(weight * scale);
  rows.insert(rows.end(), other.rows.begin(), other.rows.end());
}

void Potential::rescale() {
  Wide top{};
  for (const Wide weight : weights) top = weight > top ? weight : top;
  for (Wide& weight : weights) weight = weight / top;
}

Potential integrate(const Potential& left, const Potential& right, std::size_t removed) {
  Potential result{left.columns - removed, left.columns - removed, {}, {}};
  const std::size_t count = left.size() * right.size();
  const std::size_t numbers = result.height * result.row_size();
  if (count > 1 && static_cast<double>(count) * static_cast<double>(numbers) > kMostNumbers) {
    throw TooLarge(concat("a product of messages has ", count, " Gaussians; lower components"));
  }
  result.weights.reserve(count);
  result.rows.reserve(count * numbers);
  std::size_t work = 0;
  for (std::size_t first = 0; first < left.size(); ++first) {
    for (std::size_t second = 0; second < right.size(); ++second) {
      append_product(left, first, right, second, result);
      work += left.columns * left.columns * left.row_size();
      if (work < kProductWorkBetweenInterrupts) continue;
      work = 0;
      check_interrupt();
    }
  }
  return result;
}

Potential operator*(const Potential& left, const Potential& right) {
  if (!left.is_flat() && !right.is_flat()) return integrate(left, right, 0);
  Potential result = left.is_flat() ? right : left;
  const Wide scale = (left.is_flat() ? left : right).weights.front();
  for (Wide& weight : result.weights) weight = weight * scale;
  return result;
}

Potential widened(const Potential& potential, std::size_t after) {
  Potential result{potential.columns + after, potential.height, potential.weights, {}};
  result.rows.resize(result.size() * result.height * result.row_size());
  for (std::size_t index = 0; index < result.size() * result.height; ++index) {
    const double* source = &potential.rows[index * potential.row_size()];
    std::copy_n(source, potential.columns, result.row(index));
    std::copy_n(source + potential.columns, kRowTail, result.row(index) + result.columns);
  }
  return result;
}

Potential sheared(const Potential& potential, std::span<const double> slopes, double sign,
                  bool u_first) {
  const std::size_t width = potential.columns;
  const std::size_t inputs = slopes.size() / width;
  Potential result = widened(potential, inputs);
  for (std::size_t index = 0; index < result.size() * result.height; ++index) {
    double* row = result.row(index);
    for (std::size_t input = 0; input < inputs; ++input) {
      double sum = 0;
      double magnitude = 0;
      for (std::size_t at = 0; at < width; ++at) {
        sum += row[at] * slopes[at * inputs + input];
        magnitude += std::abs(row[at] * slopes[at * inputs + input]);
      }
      const bool is_exact = row[result.columns + kRowRank] >= Potential::kExact;
      row[width + input] = is_exact && std::abs(sum) <= kCancelled * magnitude ? 0 : sign * sum;
    }
    if (u_first) std::rotate(row, row + width, row + result.columns);
  }
  return result;
}

Potential blend(const Potential& potential, double share, Potential other) {
  if (potential.size() != other.size() || !is_smooth(potential) || !is_smooth(other)) return other;
  const Potential left = power(potential, share);
  const Potential right = power(std::move(other), 1 - share);
  Potential result{left.columns, left.columns, {}, {}};
  for (std::size_t part = 0; part < left.size(); ++part) {
    append_product(left, part, right, part, result);
  }
  return result;
}

Wide mass(const Potential& density, std::size_t component) {
  Wide total = density.weights[component];
  for (std::size_t index = 0; index < density.height; ++index) {
    const double lead = std::abs(density.component(component)[index * (density.row_size() + 1)]);
    if (lead == 0 || !std::isfinite(lead)) throw Overflow();
    total = total / to_wide(lead);
  }
  return total;
}

Wide mass(const Potential& density) {
  Wide total{};
  for (std::size_t part = 0; part < density.size(); ++part) total = total + mass(density, part);
  return total;
}

Gaussians to_gaussians(const Potential& density) {
  const std::size_t width = density.columns;
  Gaussians result{width, std::vector<double>(density.size()),
                   std::vector<double>(density.size() * width),
                   std::vector<double>(density.size() * width * width)};
  const Wide total = density.size() > 1 ? mass(density) : Wide{};
  // Each column as a sum of the later rows' standard noises, by back substitution.
  thread_local std::vector<double> loadings;
  loadings.resize(width * width);
  for (std::size_t part = 0; part < density.size(); ++part) {
    result.weights[part] = density.size() > 1 ? to_double(mass(density, part) / total) : 1;
    double* mean = &result.means[part * width];
    double* covariance = &result.covariances[part * width * width];
    for (std::size_t index = width; index-- > 0;) {
      const double* row = density.component(part) + index * density.row_size();
      double* own = &loadings[index * width];
      std::fill_n(own, width, 0);
      if (row[width + kRowRank] == Potential::kNoisy) {
        own[index] = std::sqrt(row[width + kRowVariance]) / row[index];
      }
      mean[index] = 0 - row[width] / row[index];
      for (std::size_t later = index + 1; later < width; ++later) {
        const double slope = -row[later] / row[index];
        mean[index] += slope * mean[later];
        for (std::size_t at = later; at < width; ++at)
          own[at] += slope * loadings[later * width + at];
      }
      for (std::size_t other = index; other < width; ++other) {
        double sum = 0;
        for (std::size_t at = other; at < width; ++at)
          sum += own[at] * loadings[other * width + at];
        covariance[index * width + other] = covariance[other * width + index] = sum;
      }
      if (!std::isfinite(mean[index] + covariance[index * (width + 1)])) throw Overflow();
    }
  }
  return result;
}

}  // namespace bayesweave
