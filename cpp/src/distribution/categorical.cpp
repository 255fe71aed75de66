#include "bayesweave/distribution/categorical.hpp"

#include <algorithm>
#include <cmath>

#include "base/stretches.hpp"
#include "base/text.hpp"
#include "distribution/alias_table.hpp"
#include "distribution/parameters.hpp"

namespace bayesweave {

std::vector<double> softmax(std::vector<double> logits) {
  if (!logits.empty())
    to_probabilities(Form::Logits, logits.data(), 1, static_cast<int>(logits.size()), 1);
  return logits;
}

Categorical::Categorical(std::vector<Label> states, std::vector<double> probabilities,
                         std::string name)
    : variable_{std::move(name), std::move(states)}, probabilities_(std::move(probabilities)) {
  check_states(variable_.states);
  if (probabilities_.size() != variable_.states.size()) {
    throw ModelError(concat("'", variable_.name, "' has ", variable_.states.size(), " states, but ",
                            probabilities_.size(), " probabilities"));
  }
  normalise_row(probabilities_);
  is_numeric_ = std::ranges::all_of(variable_.states, [](const Label& state) {
    return std::isfinite(as_number(state).value_or(NAN));
  });
  for (const Label& state : variable_.states) {
    const auto position = static_cast<double>(coordinates_.size());
    coordinates_.push_back(is_numeric_ ? as_number(state).value_or(0) : position);
  }
  line_ = std::make_shared<Empirical>(coordinates_, probabilities_);
}

double Categorical::coordinate(const Label& value) const {
  const auto number = is_numeric_ ? as_number(value) : std::nullopt;
  return number && !std::isnan(*number) ? *number : coordinates_[variable_.state(value)];
}

const Empirical& Categorical::numbers() const {
  if (!is_numeric_) {
    throw ModelError(concat("'", variable_.name, "' has no mean or variance, as its states are ",
                            describe(variable_.states), ", not numbers"));
  }
  return *line_;
}

double Categorical::pmf(const Label& value) const {
  const double wanted = coordinate(value);
  double total = 0;
  for (std::size_t state = 0; state < coordinates_.size(); ++state) {
    total += coordinates_[state] == wanted ? probabilities_[state] : 0;
  }
  return total;
}

int Categorical::ppf(double chance) const {
  return static_cast<int>(std::ranges::find(coordinates_, line_->ppf(chance)) -
                          coordinates_.begin());
}

double Categorical::entropy() const {
  double total = 0;
  for (const double p : probabilities_) total -= p > 0 ? p * std::log(p) : 0;
  return total;
}

void Categorical::sample(std::span<StateCode> out, std::uint64_t seed) const {
  const AliasTable table(probabilities_, variable_.state_count());
  for_stretches(out.size(), 16'384, [&](Stretch stretch) {
    kernels::Stream stream(seed, stretch.index);
    std::vector<StateCode> codes((stretch.size / kernels::kPadding + 1) * kernels::kPadding);
    kernels::active<kernels::Random>().categorical(stream, table.view(), {}, codes.size(),
                                                   codes.data());
    std::copy_n(codes.begin(), stretch.size, out.begin() + stretch.first);
  });
}

}  // namespace bayesweave
