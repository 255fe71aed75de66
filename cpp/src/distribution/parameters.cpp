#include "distribution/parameters.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/numbers.hpp"
#include "base/text.hpp"
#include "kernels/elementwise.hpp"

namespace bayesweave {
namespace {

constexpr double kRowTolerance = 1e-6;

void check_probabilities(std::span<const double> values) {
  check_range("a probability", values, 0, 1 + kRowTolerance, "from 0 to 1");
}

void check_totals(std::span<const double> totals) {
  check_range("the sum of the probabilities", totals, 1 - kRowTolerance, 1 + kRowTolerance, "1");
}

}  // namespace

int model_state(const Variable& variable, const Label& label) {
  try {
    return variable.state(label);
  } catch (const EvidenceError& error) {
    throw ModelError(error.what());
  }
}

std::size_t configuration_count(std::span<const Handle> parents) {
  std::size_t count = 1;
  for (const Handle& parent : parents) {
    if (!parent.variable()->is_discrete()) {
      throw ModelError(
          concat("'", parent.name(), "' is continuous, where a discrete variable is needed"));
    }
    count *= parent.variable()->states.size();
    if (count > kMaxTableSize) {
      throw ModelError(concat("its parents have more than ", kMaxTableSize, " configurations"));
    }
  }
  return count;
}

void check_case_count(std::span<const Handle> parents, std::size_t cases) {
  const std::size_t wanted = configuration_count(parents);
  if (cases != wanted)
    throw ModelError(concat("there are ", cases, " cases for ", wanted, " configurations"));
}

void check_states(std::span<const Label> states) {
  if (states.empty() || states.size() > kMaxStates) {
    throw ModelError(
        concat("there must be from 1 to ", kMaxStates, " states, not ", states.size()));
  }
  std::vector<const Label*> sorted;
  for (const Label& state : states) {
    if (std::holds_alternative<double>(state)) {
      throw ModelError(
          concat("a state is a string, an integer or a boolean, not the float ", describe(state)));
    }
    sorted.push_back(&state);
  }
  const auto label = [](const Label* state) -> const Label& { return *state; };
  std::ranges::sort(sorted, {}, label);
  if (const auto twice = std::ranges::adjacent_find(sorted, {}, label); twice != sorted.end()) {
    throw ModelError(concat("the state ", describe(**twice), " appears twice"));
  }
}

void check_range(const char* what, std::span<const double> values, double low, double high,
                 const char* rule) {
  const std::size_t at =
      kernels::active<kernels::Elementwise>().find_outside(values.data(), values.size(), low, high);
  if (at < values.size())
    throw ModelError(concat(what, " is ", values[at], ", but must be ", rule));
}

void check_finite(const char* what, std::span<const double> values) {
  check_range(what, values, -kLargest, kLargest, "finite");
}

void check_spread(Form form, std::span<const double> values) {
  if (form == Form::Variance) {
    check_range("the variance", values, 0, kLargest, "finite and not negative");
    return;
  }
  check_range("the standard deviation", values, 0, 1e154, "from 0 to 1e154");
}

void normalise_row(std::span<double> row) {
  check_probabilities(row);
  const double total = std::accumulate(row.begin(), row.end(), 0.0);
  if (std::abs(total - 1) <= row.size() * std::numeric_limits<double>::epsilon()) return;
  check_totals({&total, 1});
  for (double& probability : row) probability /= total;
}

void to_relative_weights(double* columns, std::size_t stride, int states, std::size_t lanes,
                         double* log_totals) {
  const auto& math = kernels::active<kernels::Elementwise>();
  double* const end = columns + states * stride;
  std::vector<double> largest(lanes, -kLargest);
  for (double* column = columns; column != end; column += stride)
    math.maximum(column, largest.data(), lanes, largest.data());
  check_range("a logit", largest, -kLargest, kLargest, "finite or minus infinity");
  std::fill_n(log_totals, lanes, 0.0);
  for (double* column = columns; column != end; column += stride) {
    math.add_scaled(-1, largest.data(), lanes, column);
    math.exp(column, lanes, column);
    math.add_scaled(1, column, lanes, log_totals);
  }
  math.log(log_totals, lanes, log_totals);
  math.add_scaled(1, largest.data(), lanes, log_totals);
}

void to_probabilities(Form form, double* columns, std::size_t stride, int states,
                      std::size_t lanes) {
  const auto& math = kernels::active<kernels::Elementwise>();
  double* const end = columns + states * stride;
  std::vector<double> totals(lanes);
  if (form == Form::Logits) {
    to_relative_weights(columns, stride, states, lanes, totals.data());
    check_finite("the largest logit", totals);
    std::ranges::fill(totals, 0);
  }
  for (double* column = columns; column != end; column += stride) {
    check_probabilities({column, lanes});
    math.add_scaled(1, column, lanes, totals.data());
  }
  if (form != Form::Logits) check_totals(totals);
  for (double* column = columns; column != end; column += stride) {
    math.divide(column, totals.data(), lanes, column);
  }
}

Spread factor_spread(Form form, std::span<const double> matrix, int size) {
  return form == Form::Precision ? factor_precision(matrix, size) : factor_covariance(matrix, size);
}

}  // namespace bayesweave
