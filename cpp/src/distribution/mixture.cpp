#include "bayesweave/distribution/mixture.hpp"

#include <algorithm>
#include <numeric>

#include "base/stretches.hpp"
#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "distribution/counts.hpp"
#include "distribution/gaussian.hpp"
#include "distribution/parameters.hpp"
#include "distribution/special.hpp"
#include "distribution/weights.hpp"

namespace bayesweave {
namespace {

void require_shapes(const Gaussians& parts) {
  if (parts.means.size() != parts.size() * parts.width ||
      parts.covariances.size() != parts.means.size() * parts.width) {
    throw ModelError(concat("a mixture with ", parts.size(), " weights needs as many means and ",
                            "covariances, each of width ", parts.width));
  }
}

void normalise_mixture(std::span<double> weights) {
  try {
    normalise_row(weights);
  } catch (const ModelError& error) {
    throw ModelError(concat("the weights of a mixture: ", error.what()));
  }
}

Numbers slice(const std::vector<double>& values, std::size_t index, std::size_t size) {
  return Numbers(values).subspan(index * size, size);
}

template <class Range>
void append(std::vector<double>& values, const Range& more) {
  values.insert(values.end(), more.begin(), more.end());
}

void add_log_densities(double weight, const Distribution& component, Numbers points,
                       std::span<double> out) {
  if (weight == 0) return;
  std::vector<double> own(out.size());
  component.log_densities(points, own);
  const double log_weight = std::log(weight);
  for (std::size_t i = 0; i < out.size(); ++i) out[i] = log_add(out[i], log_weight + own[i]);
}

/// Whether some components have weight, and all of those are counts.
bool has_only_counts(const Mixture::Others& others) {
  bool any = false;
  for (const auto& [weight, other] : others) {
    if (weight == 0) continue;
    if (!has_mass_function(*other)) return false;
    any = true;
  }
  return any;
}

/// Fills the rows whose item is `first` or later, drawing each component's share in one call.
template <class Component>
void draw_by_item(kernels::Stream& stream, const std::vector<std::size_t>& items, std::size_t first,
                  std::size_t count, const Component& component, std::span<double> out) {
  const std::size_t width = out.size() / std::max<std::size_t>(items.size(), 1);
  std::vector<std::size_t> starts(count + 1);
  for (const std::size_t item : items) {
    if (item >= first) starts[item - first + 1] += width;
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<double> draws(starts.back());
  for (std::size_t k = 0; k < count; ++k) {
    const std::size_t size = starts[k + 1] - starts[k];
    if (size > 0) component(k).draw(stream, {&draws[starts[k]], size});
  }
  for (std::size_t row = 0; row < items.size(); ++row) {
    if (items[row] < first) continue;
    for (std::size_t k = 0; k < width; ++k)
      out[row * width + k] = draws[starts[items[row] - first]++];
  }
}

}  // namespace

Mixture::Mixture(Gaussians gaussians, Others others)
    : gaussians_(std::move(gaussians)), others_(std::move(others)) {
  if (gaussians_.width != 1) throw ModelError("a mixture of vectors is a MultivariateMixture");
  require_shapes(gaussians_);
  check_finite("a mean of a mixture", gaussians_.means);
  check_finite("a variance of a mixture", gaussians_.covariances);
  auto& weights = gaussians_.weights;
  const std::size_t count = weights.size();
  for (const auto& other : others_) weights.push_back(other.first);
  normalise_mixture(weights);
  cumulative_ = shares_before(weights);
  for (std::size_t k = 0; k < others_.size(); ++k) others_[k].first = weights[count + k];
  weights.resize(count);
  for (const auto& [weight, other] : others_) {
    if (weight > 0) append(atoms_, other->atoms());
  }
  for (std::size_t k = 0; k < count; ++k) {
    const double mean = gaussians_.means[k], variance = gaussians_.covariances[k];
    if (variance < 0) throw ModelError(concat("component ", k, " has the variance ", variance));
    const double sd = sds_.emplace_back(std::sqrt(variance));
    if (weights[k] == 0) continue;
    if (sd == 0) {
      atoms_.push_back(mean);
    } else {
      bells_.insert(bells_.end(),
                    {mean, 1 / sd, std::log(weights[k]) - std::log(sd) - kLogTwoPi / 2});
    }
  }
  std::ranges::sort(atoms_);
}

Gaussians Mixture::matched() const {
  Gaussians all = gaussians_;
  for (const auto& [weight, other] : others_) {
    if (weight == 0) continue;
    all.weights.push_back(weight);
    all.means.push_back(other->mean());
    all.covariances.push_back(other->variance());
  }
  return all;
}

Mixture Mixture::collapse(std::size_t count) const {
  return Mixture(bayesweave::collapse(matched(), count));
}

double Mixture::mean() const {
  if (others_.empty()) return gaussians_.moments().mean[0];
  double total = dot(gaussians_.weights, gaussians_.means);
  for (const auto& [weight, other] : others_) total += weight > 0 ? weight * other->mean() : 0;
  return total;
}

double Mixture::variance() const { return matched().moments().covariance[0]; }

Support Mixture::support() const {
  if (!bells_.empty()) return {-kInfinity, kInfinity};
  Support range{kInfinity, -kInfinity};
  if (!atoms_.empty()) range = {atoms_.front(), atoms_.back()};
  for (const auto& [weight, other] : others_) {
    if (weight == 0) continue;
    const auto [low, high] = other->support();
    range = {std::min(range.low, low), std::max(range.high, high)};
  }
  return range;
}

void Mixture::log_densities(std::span<const double> points, std::span<double> out) const {
  kernels::active<kernels::Linear>().log_sum_of_bells(bells_.size() / 3, bells_.data(), out.size(),
                                                      points.data(), out.data());
  for (const auto& [weight, other] : others_) add_log_densities(weight, *other, points, out);
  if (atoms_.empty()) return;
  if (!bells_.empty() || !has_only_counts(others_)) {
    for (std::size_t i = 0; i < out.size(); ++i) {
      if (std::ranges::binary_search(atoms_, points[i])) out[i] = kInfinity;
    }
    return;
  }
  for (std::size_t k = 0; k < gaussians_.size(); ++k) {
    for (std::size_t i = 0; i < out.size(); ++i) {
      if (points[i] == gaussians_.means[k] && gaussians_.weights[k] > 0)
        out[i] = log_add(out[i], std::log(gaussians_.weights[k]));
    }
  }
}

void Mixture::tails(Tail tail, std::span<const double> points, std::span<double> out) const {
  // Dividing by the weights' sum, taken in the same order, makes a whole tail exactly one.
  double total = 0;
  std::ranges::fill(out, 0);
  for (std::size_t k = 0; k < sds_.size(); ++k) {
    total += gaussians_.weights[k];
    for (std::size_t i = 0; i < out.size(); ++i) {
      out[i] += gaussians_.weights[k] *
                normal_tail(gaussians_.means[k], sds_[k], tail == Tail::Upper, points[i]);
    }
  }
  for (const auto& [weight, other] : others_) {
    std::vector<double> own(out.size());
    other->tails(tail, points, own);
    total += weight;
    for (std::size_t i = 0; i < out.size(); ++i) out[i] += weight * own[i];
  }
  for (double& mass : out) mass /= total;
}

void Mixture::draw(kernels::Stream& stream, std::span<double> out) const {
  const auto items = draw_items(stream, cumulative_, out.size());
  kernels::active<kernels::Random>().normal(stream, out.size(), out.data());
  for (std::size_t i = 0; i < out.size(); ++i) {
    if (items[i] < sds_.size()) out[i] = gaussians_.means[items[i]] + sds_[items[i]] * out[i];
  }
  if (others_.empty()) return;
  const auto other = [&](std::size_t k) -> const Distribution& { return *others_[k].second; };
  draw_by_item(stream, items, sds_.size(), others_.size(), other, out);
}

double Mixture::cost(Quantity quantity) const {
  const bool is_density = quantity == Quantity::Pdf || quantity == Quantity::LogPdf;
  double total = 10 + (is_density ? 2.0 : 15.0) * sds_.size();
  for (const auto& other : others_) total += other.second->cost(quantity);
  return quantity == Quantity::Ppf || quantity == Quantity::Isf ? 10 * total : total;
}

MultivariateMixture::MultivariateMixture(Gaussians gaussians)
    : Multivariate(gaussians.width), gaussians_(std::move(gaussians)) {
  require_shapes(gaussians_);
  normalise_mixture(gaussians_.weights);
  cumulative_ = shares_before(gaussians_.weights);
  components_.reserve(gaussians_.size());
  for (std::size_t k = 0; k < gaussians_.size(); ++k) {
    check_interrupt();
    const Numbers mean = slice(gaussians_.means, k, width());
    const Numbers covariance = slice(gaussians_.covariances, k, width() * width());
    components_.emplace_back(std::vector(mean.begin(), mean.end()),
                             Cov{{covariance.begin(), covariance.end()}});
  }
}

MultivariateMixture MultivariateMixture::collapse(std::size_t count) const {
  return MultivariateMixture(bayesweave::collapse(gaussians_, count));
}

MultivariateMixture MultivariateMixture::marginal(std::span<const int> kept) const {
  complement(kept, width());
  Gaussians result{kept.size(), gaussians_.weights, {}, {}};
  for (std::size_t k = 0; k < gaussians_.size(); ++k) {
    append(result.means, pick(slice(gaussians_.means, k, width()), kept));
    append(result.covariances,
           submatrix(slice(gaussians_.covariances, k, width() * width()), width(), kept, kept));
  }
  return MultivariateMixture(std::move(result));
}

MultivariateMixture MultivariateMixture::condition(std::span<const int> observed,
                                                   std::span<const double> values) const {
  Gaussians result;
  int most_point_masses = -1;
  for (std::size_t k = 0; k < gaussians_.size(); ++k) {
    check_interrupt();
    const auto part =
        condition_gaussian(slice(gaussians_.means, k, width()),
                           slice(gaussians_.covariances, k, width() * width()), observed, values);
    if (!part || gaussians_.weights[k] == 0 || part->log_density == -kInfinity) continue;
    if (part->point_masses < most_point_masses) continue;
    if (part->point_masses > most_point_masses) result = {width() - observed.size(), {}, {}, {}};
    most_point_masses = part->point_masses;
    result.weights.push_back(std::log(gaussians_.weights[k]) + part->log_density);
    append(result.means, part->moments.mean);
    append(result.covariances, part->moments.covariance);
  }
  if (result.weights.empty()) {
    throw ImpossibleEvidence("no component of the mixture can give the values");
  }
  to_probabilities(Form::Logits, result.weights.data(), 1, static_cast<int>(result.size()), 1);
  return MultivariateMixture(std::move(result));
}

void MultivariateMixture::log_densities(std::span<const double> points,
                                        std::span<double> out) const {
  std::ranges::fill(out, -kInfinity);
  for (std::size_t k = 0; k < components_.size(); ++k) {
    add_log_densities(gaussians_.weights[k], components_[k], points, out);
  }
}

void MultivariateMixture::draw(kernels::Stream& stream, std::span<double> out) const {
  const auto component = [&](std::size_t k) -> const Distribution& { return components_[k]; };
  draw_by_item(stream, draw_items(stream, cumulative_, out.size() / width()), 0, components_.size(),
               component, out);
}

double MultivariateMixture::box(std::span<const double> low, std::span<const double> high) const {
  double total = 0;
  for (std::size_t k = 0; k < components_.size(); ++k) {
    if (gaussians_.weights[k] > 0) total += gaussians_.weights[k] * components_[k].box(low, high);
  }
  return std::min(total, 1.0);
}

double MultivariateMixture::cost(Quantity quantity) const {
  return components_.size() * (20 + components_.front().cost(quantity));
}

}  // namespace bayesweave
