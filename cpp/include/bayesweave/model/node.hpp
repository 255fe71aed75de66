#pragma once

#include <memory>
#include <span>
#include <vector>

#include "bayesweave/base/ids.hpp"
#include "bayesweave/distribution/conditional.hpp"
#include "bayesweave/distribution/spread.hpp"

namespace bayesweave {

/// What the network found a node's conditional to be.
enum class NodeKind {
  Table,           // discrete, with discrete parents
  LinearGaussian,  // Gaussian, zero variance included, and affine in its continuous parents
  General,         // anything else, or too large to tabulate: only its expressions describe it
};

/// One scalar of a continuous node.
struct Input {
  NodeId node;
  int component;
};

/// value = intercept + coefficients * inputs + noise, for each configuration of the selectors.
struct LinearGaussian {
  std::vector<Input> inputs;
  /// Configurations by width.
  std::vector<double> intercepts;
  /// Configurations by width by inputs.
  std::vector<double> coefficients;
  /// The noise of each configuration: `variances` if the width is one, else `spreads`.
  std::vector<double> variances;
  std::vector<std::shared_ptr<const Spread>> spreads;
};

struct Node {
  std::shared_ptr<const Variable> variable;
  /// As it was given, but with rows normalised.
  std::shared_ptr<const Conditional> conditional;
  /// In the order of `given`, then of first use.
  std::vector<NodeId> parents;
  /// The discrete parents. A configuration is their row-major index: the last varies fastest.
  std::vector<NodeId> selectors;

  NodeKind kind = NodeKind::General;
  /// Of the selectors; 0 for a General node.
  std::size_t configurations = 0;
  /// For a Table node: configurations by states. Rows sum to one, to rounding.
  std::shared_ptr<const std::vector<double>> table;
  LinearGaussian gaussian;
};

}  // namespace bayesweave
