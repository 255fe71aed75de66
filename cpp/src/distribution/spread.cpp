#include "bayesweave/distribution/spread.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "distribution/matrix.hpp"
#include "kernels/elementwise.hpp"

namespace bayesweave {
namespace {

/// How far rounding in the caller's own arithmetic may have moved an entry, as a correlation.
constexpr double kEntryTolerance = 1e-9;

/// How much the regression of a pivot on the earlier ones magnifies rounding in its variance.
double magnification(const Spread& spread, std::span<const double> diagonal, std::size_t step) {
  const std::size_t size = diagonal.size();
  std::vector<double> slopes(&spread.mixing[step * size], &spread.mixing[step * size + step]);
  double total = 0;
  for (std::size_t at = step; at-- > 0;) {
    for (std::size_t before = 0; before < at; ++before)
      slopes[before] -= slopes[at] * spread.mixing[at * size + before];
    total += slopes[at] * slopes[at] * diagonal[spread.order[at]];
  }
  return total > 0 ? 1 + total / diagonal[spread.order[step]] : 1;
}

/// After `first`, each pivot is the component with the largest share of its variance left.
Spread factor(std::span<const double> entries, std::size_t size, std::span<const int> first,
              const char* what) {
  std::vector<double> matrix(entries.begin(), entries.end());
  make_symmetric(matrix, size, what);
  const auto indefinite = [&] { return ModelError(concat(what, " is not positive semidefinite")); };
  const auto& math = kernels::active<kernels::Elementwise>();
  const double rounding = 8.0 * size * std::numeric_limits<double>::epsilon();

  std::vector<double> diagonal(size);
  for (std::size_t at = 0; at < size; ++at) diagonal[at] = matrix[at * size + at];
  if (std::ranges::any_of(diagonal, [](double variance) { return variance < 0; }))
    throw indefinite();
  for (double& variance : diagonal) variance = std::abs(variance);  // -0 would flip a share's sign
  std::vector<double> left = diagonal;
  const auto share = [&](int at) { return left[at] == 0 ? 0 : left[at] / diagonal[at]; };

  Spread spread{std::vector<int>(size), std::vector<double>(size * size),
                std::vector<double>(size)};
  std::vector<int>& order = spread.order;
  std::iota(order.begin(), order.end(), 0);

  // A row for each noise, with its weight in every component.
  std::vector<double> loadings(size * size);
  for (std::size_t step = 0; step < size; ++step) {
    if (step % 64 == 63) check_interrupt();
    const auto candidates = std::span(order).subspan(step);
    const auto best = step < first.size() ? std::ranges::find(candidates, first[step])
                                          : std::ranges::max_element(candidates, {}, share);
    std::rotate(candidates.begin(), best, best + 1);
    const int pivot = order[step];

    double* const row = &loadings[step * size];
    std::copy_n(&matrix[pivot * size], size, row);
    for (std::size_t earlier = 0; earlier < step; ++earlier) {
      const double weight = spread.mixing[step * size + earlier] = loadings[earlier * size + pivot];
      if (weight != 0)
        math.add_scaled(-weight * spread.variances[earlier], &loadings[earlier * size], size, row);
    }
    spread.mixing[step * size + step] = 1;
    const double negligible =
        rounding * (first.empty() ? 1 : magnification(spread, diagonal, step));
    if (share(pivot) < -kEntryTolerance - negligible) throw indefinite();
    const double variance = spread.variances[step] = share(pivot) > negligible ? left[pivot] : 0;
    for (const int later : std::span(order).subspan(step + 1)) {
      if (variance > 0) {
        left[later] -= row[later] * (row[later] / variance);
      } else if (std::abs(row[later]) >
                 std::sqrt(negligible * diagonal[pivot]) * std::sqrt(diagonal[later])) {
        throw indefinite();
      }
      row[later] = variance > 0 ? row[later] / variance : 0;
    }
  }
  return spread;
}

}  // namespace

std::vector<double> Spread::covariance() const {
  const std::size_t size = order.size();
  std::vector<double> matrix(size * size);
  for (std::size_t row = 0; row < size; ++row) {
    for (std::size_t column = 0; column <= row; ++column) {
      double total = 0;
      for (std::size_t noise = 0; noise <= column; ++noise) {
        total += mixing[row * size + noise] * variances[noise] * mixing[column * size + noise];
      }
      matrix[order[row] * size + order[column]] = matrix[order[column] * size + order[row]] = total;
    }
  }
  return matrix;
}

Spread factor_covariance(std::span<const double> matrix, int size, std::span<const int> first) {
  return factor(matrix, size, first, "the covariance");
}

// If K = L D L', then x = inverse(L') e with variances 1 / D: a triangle that is lower in the
// reverse order, and whose rows come by back substitution.
Spread factor_precision(std::span<const double> matrix, int size) {
  const Spread precision = factor(matrix, size, {}, "the precision");
  const auto& math = kernels::active<kernels::Elementwise>();
  const std::size_t width = size;
  Spread spread{
      {precision.order.rbegin(), precision.order.rend()}, std::vector<double>(width * width), {}};
  for (std::size_t row = 0; row < width; ++row) {
    const std::size_t source = width - 1 - row;
    spread.variances.push_back(1 / precision.variances[source]);
    if (!std::isfinite(spread.variances.back())) throw ModelError("the precision is singular");
    spread.mixing[row * width + row] = 1;
    for (std::size_t earlier = 0; earlier < row; ++earlier) {
      math.add_scaled(-precision.mixing[(width - 1 - earlier) * width + source],
                      &spread.mixing[earlier * width], earlier + 1, &spread.mixing[row * width]);
    }
  }
  return spread;
}

}  // namespace bayesweave
