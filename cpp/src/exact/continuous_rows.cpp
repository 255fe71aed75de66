#include "exact/continuous_rows.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/parallel.hpp"
#include "bayesweave/base/errors.hpp"
#include "kernels/columns.hpp"

namespace bayesweave {
namespace {

/// A difference this far below its terms is rounding error.
constexpr double kCancelled = 1e-12;
/// Columns of the regressions that are found together, and stay in cache meanwhile.
constexpr std::size_t kRegressionPanel = 64;

/// In a singular covariance the observed components should lead, as the first of them carry the
/// density. That order is not always stable, so it is used only if it gives the covariance back.
std::optional<Spread> led_by(const Spread& spread, std::span<const int> seen) {
  if (seen.empty() || std::ranges::count(spread.variances, 0.0) == 0 ||
      std::ranges::equal(seen, std::span(spread.order).first(seen.size()))) {
    return {};
  }
  const std::size_t width = spread.order.size();
  const std::vector<double> wanted = spread.covariance();
  try {
    Spread result = factor_covariance(wanted, static_cast<int>(width), seen);
    const std::vector<double> found = result.covariance();
    const auto deviation = [&](std::size_t at) { return std::sqrt(wanted[at * (width + 1)]); };
    for (std::size_t at = 0; at < wanted.size(); ++at) {
      const double scale = deviation(at / width) * deviation(at % width);
      if (std::abs(found[at] - wanted[at]) > kCancelled * scale) return {};
    }
    return result;
  } catch (const ModelError&) {
    return {};
  }
}

/// Zeroes the coefficients of a row that are rounding error.
void drop_cancelled(const Spread& spread, std::span<double* const> rows, std::size_t step,
                    std::size_t columns) {
  std::vector<double> sizes(columns);
  for (std::size_t earlier = 0; earlier < step; ++earlier) {
    const double mixing = spread.mixing[step * rows.size() + earlier];
    if (mixing == 0) continue;
    for (std::size_t at = 0; at < columns; ++at) sizes[at] += std::abs(mixing * rows[earlier][at]);
  }
  for (std::size_t at = 0; at < columns; ++at) {
    if (std::abs(rows[step][at]) <= kCancelled * sizes[at]) rows[step][at] = 0;
  }
  if (step % 64 == 63) check_interrupt();
}

/// Each earlier noise is its component less that component's regression. `rows` holds the node's
/// own coefficients and then zeros; it gets those of the components in the order of the noises.
void regress(const Spread& spread, std::size_t given, double* rows, double* intercepts) {
  const auto add_products = kernels::active<kernels::Columns>().add_products;
  const std::size_t width = spread.order.size();
  std::vector<double*> row_of(width);
  for (std::size_t step = 0; step < width; ++step) {
    row_of[step] = rows + spread.order[step] * (given + width);
    const double* mixing = &spread.mixing[step * width];
    std::copy_n(mixing, step, row_of[step] + given);
    double intercept = intercepts[spread.order[step]];
    for (std::size_t earlier = 0; earlier < step; ++earlier)
      intercept -= mixing[earlier] * intercepts[spread.order[earlier]];
    intercepts[spread.order[step]] = intercept;
  }
  for (std::size_t first = 0; first < given + width; first += kRegressionPanel) {
    if (first > 0) check_interrupt();
    const auto subtract = [&](std::size_t step, std::size_t count, std::size_t from) {
      add_products({count, step - from, &spread.mixing[step * width + from], width, &row_of[from],
                    &row_of[step], -1},
                   first, std::min(first + kRegressionPanel, given + width));
    };
    // The rows before this one are zero in the panel.
    const std::size_t top = first < given ? 0 : first - given;
    for (std::size_t step = top + 1; step < width; step += kernels::kProductRows) {
      const std::size_t count = std::min(kernels::kProductRows, width - step);
      subtract(step, count, top);
      for (std::size_t later = step + 1; later < step + count; ++later) subtract(later, 1, step);
    }
  }
  // No other row depends on one without noise.
  for (std::size_t step = 0; step < width; ++step) {
    if (spread.variances[step] == 0) drop_cancelled(spread, row_of, step, given + step);
  }
}

}  // namespace

Regressions::Regressions(const Node& node, std::span<const int> seen)
    : intercepts(node.gaussian.intercepts) {
  const std::size_t width = node.variable->width();
  const std::size_t given = node.gaussian.inputs.size();
  const std::size_t inputs = given + width;
  variances.resize(intercepts.size());
  coefficients.resize(intercepts.size() * inputs);
  for (std::size_t row = 0; row < intercepts.size(); ++row) {
    std::copy_n(node.gaussian.coefficients.data() + row * given, given,
                &coefficients[row * inputs]);
  }
  std::vector<double> by_noise(width);
  for (std::size_t configuration = 0; configuration < node.configurations; ++configuration) {
    const Spread* spread = node.gaussian.spreads[configuration].get();
    const auto reordered = led_by(*spread, seen);
    if (reordered) spread = &*reordered;
    if (configuration == 0) order = spread->order;
    const std::size_t first = configuration * width;
    regress(*spread, given, &coefficients[first * inputs], &intercepts[first]);
    for (std::size_t step = 0; step < width; ++step) {
      const std::size_t row = first + spread->order[step];
      variances[row] = spread->variances[step];
      double* own = &coefficients[row * inputs + given];
      std::copy_n(own, width, by_noise.begin());
      for (std::size_t at = 0; at < width; ++at) own[spread->order[at]] = by_noise[at];
    }
  }
}

}  // namespace bayesweave
