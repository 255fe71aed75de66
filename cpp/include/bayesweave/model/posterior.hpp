#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "bayesweave/model/evidence.hpp"

namespace bayesweave {

/// Where each target's summary lies in one array of numbers: a discrete target has its
/// probabilities; a continuous one its mean, then its row-major covariance. A plan makes one
/// layout and all its answers share it.
class Layout {
 public:
  Layout(Network network, std::vector<NodeId> targets);

  const Network& network() const { return network_; }
  const std::vector<NodeId>& targets() const { return targets_; }
  /// One for each target, then the total size.
  const std::vector<std::size_t>& offsets() const { return offsets_; }
  bool contains(std::string_view name) const;
  /// The node's position among the targets. Throws EvidenceError if it is not one.
  std::size_t position(NodeId node) const;

 private:
  Network network_;
  std::vector<NodeId> targets_;
  std::vector<std::size_t> offsets_;
  std::unordered_map<NodeId, std::size_t> positions_;
};

/// The posterior of several variables: a table over the discrete ones and, if there are continuous
/// ones, weighted components over their concatenated values, each of which belongs to one cell of
/// the table. Both kinds of variable keep the order in which they were asked for.
struct Joint {
  /// Row-major; {1} if no variable is discrete.
  std::vector<double> probabilities;

  /// For each component. The weights are positive and sum to one over all cells.
  std::vector<std::int64_t> cells;
  std::vector<double> weights;
  std::vector<double> means;
  /// Row-major. Empty when the components are draws.
  std::vector<double> covariances;
};

/// What a continuous marginal is made of.
enum class Shape { Gaussian, Mixture, Draws };

/// How an answer was found, and how far to trust it.
struct Diagnostics {
  std::string method;
  bool exact = false;
  /// Sampled answers only: the count of draws, and of independent draws that they are worth.
  std::uint64_t draws = 0;
  std::optional<double> ess;
  /// Markov chains only.
  std::optional<double> rhat;
  /// Importance sampling only: the shape of the weights' tail. Above 0.7 they cannot be trusted.
  std::optional<double> pareto_k;
  double log_evidence_error = 0;
};

/// The answer to a query. It is immutable and outlives the engine that made it. Summaries are
/// ready; the virtual functions compute on demand, and may throw TooLarge.
class Posterior {
 public:
  virtual ~Posterior() = default;

  /// Each throws EvidenceError if `name` is not a target of the right kind. A moment, or its
  /// error, throws ModelError if the target's tail is too heavy for draws to tell it.
  std::span<const double> probabilities(std::string_view name) const;
  double probability(std::string_view name, const Label& state) const;
  std::span<const double> mean(std::string_view name) const;
  std::span<const double> covariance(std::string_view name) const;
  /// Of every scalar of the continuous targets, in their order.
  std::vector<double> means() const;
  std::vector<double> variances() const;
  /// Of each state's probability, or of each component's mean. Zero if the answer is exact.
  std::vector<double> standard_error(std::string_view name) const;

  /// What the answer is conditional on.
  virtual const Findings& findings() const = 0;
  /// The natural log of the evidence's probability or density.
  virtual double log_evidence() const = 0;
  /// Over any distinct nodes, targets or not. For one continuous node it is the marginal's shape.
  virtual Joint joint(std::span<const NodeId> nodes) const = 0;
  /// Of a continuous target. Cheap: Mixture may turn out to have one component.
  virtual Shape shape(NodeId target) const = 0;

  const std::shared_ptr<const Layout>& layout() const { return layout_; }
  /// With NaN for a moment that is withheld.
  std::span<const double> values() const { return values_; }
  /// Laid out like the values, with the covariances' places unused. Empty if there is no error.
  std::span<const double> errors() const { return errors_; }
  const Diagnostics& diagnostics() const { return diagnostics_; }

 protected:
  std::shared_ptr<const Layout> layout_;
  std::vector<double> values_;
  std::vector<double> errors_;
  Diagnostics diagnostics_;

 private:
  /// The part of `numbers` that holds the target's probabilities, or its mean.
  std::span<const double> leading(std::span<const double> numbers, std::string_view name) const;
  std::vector<double> moments(bool second) const;
};

using PosteriorPtr = std::shared_ptr<const Posterior>;

}  // namespace bayesweave
