#include "bayesweave/model/posterior.hpp"

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/distribution/empirical.hpp"

namespace bayesweave {
namespace {

bool is_in_place(std::span<const NodeId> targets, NodeId node) {
  return node < std::ssize(targets) && targets[node] == node;
}

}  // namespace
namespace {

const Variable& of_kind(const Layout& layout, std::string_view name, bool discrete) {
  const Variable& variable = layout.network().variable(layout.network().id(name));
  if (variable.is_discrete() == discrete) return variable;
  throw EvidenceError(concat(
      "'", name,
      discrete ? "' is continuous: ask for its mean" : "' is discrete: ask for its probabilities"));
}

}  // namespace

Layout::Layout(Network network, std::vector<NodeId> targets)
    : network_(std::move(network)), targets_(std::move(targets)), offsets_{0} {
  offsets_.reserve(targets_.size() + 1);
  for (const NodeId target : targets_) {
    const Variable& variable = network_.variable(target);
    const std::size_t width = variable.width();
    // Most queries are for every node in order, and those need no map.
    if (!is_in_place(targets_, target)) positions_.emplace(target, offsets_.size() - 1);
    offsets_.push_back(offsets_.back() +
                       (variable.is_discrete() ? variable.states.size() : width * (width + 1)));
  }
}

bool Layout::contains(std::string_view name) const {
  const auto node = network_.find(name);
  return node && (is_in_place(targets_, *node) || positions_.contains(*node));
}

std::size_t Layout::position(NodeId node) const {
  if (is_in_place(targets_, node)) return node;
  if (const auto found = positions_.find(node); found != positions_.end()) return found->second;
  std::vector<Label> names;
  names.reserve(targets_.size());
  for (const NodeId target : targets_) names.emplace_back(network_.variable(target).name);
  throw EvidenceError(concat("'", network_.variable(node).name,
                             "' was not asked for; the targets are ", describe(names)));
}

std::span<const double> Posterior::leading(std::span<const double> numbers,
                                           std::string_view name) const {
  const NodeId node = layout_->network().id(name);
  const Variable& variable = layout_->network().variable(node);
  return numbers.subspan(layout_->offsets()[layout_->position(node)],
                         variable.is_discrete() ? variable.state_count() : variable.width());
}

std::span<const double> Posterior::probabilities(std::string_view name) const {
  of_kind(*layout_, name, true);
  return leading(values_, name);
}

double Posterior::probability(std::string_view name, const Label& state) const {
  return leading(values_, name)[of_kind(*layout_, name, true).state(state)];
}

std::span<const double> Posterior::mean(std::string_view name) const {
  of_kind(*layout_, name, false);
  const auto means = leading(values_, name);
  require_moment(means, "mean", name);
  return means;
}

std::span<const double> Posterior::covariance(std::string_view name) const {
  const auto means = mean(name);
  const std::span entries(means.data() + means.size(), means.size() * means.size());
  require_moment(entries, "variance", name);
  return entries;
}

std::vector<double> Posterior::moments(bool second) const {
  std::vector<double> result;
  for (std::size_t at = 0; at < layout_->targets().size(); ++at) {
    const Variable& variable = layout_->network().variable(layout_->targets()[at]);
    const std::size_t width = variable.is_discrete() ? 0 : variable.width();
    for (std::size_t part = 0; part < width; ++part) {
      result.push_back(
          values_[layout_->offsets()[at] + (second ? width + part * (width + 1) : part)]);
      require_moment({&result.back(), 1}, second ? "variance" : "mean", variable.name);
    }
  }
  return result;
}

std::vector<double> Posterior::means() const { return moments(false); }

std::vector<double> Posterior::variances() const { return moments(true); }

std::vector<double> Posterior::standard_error(std::string_view name) const {
  if (errors_.empty()) return std::vector<double>(leading(values_, name).size());
  const auto errors = leading(errors_, name);
  require_moment(errors, "mean", name);
  return {errors.begin(), errors.end()};
}

}  // namespace bayesweave
