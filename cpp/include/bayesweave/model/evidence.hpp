#pragma once

#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "bayesweave/model/network.hpp"

namespace bayesweave {

/// A scalar lies between these bounds, both included. They may be infinite.
struct Interval {
  double low;
  double high;
};

/// A discrete variable is in one of these states.
struct AnyOf {
  std::vector<Label> states;
};

/// The chance of what was seen under each state, to any scale. A state left out has weight zero.
struct Likelihood {
  std::vector<std::pair<Label, double>> weights;
};

/// What is known of one variable: a label or a number; a vector, with NaN for a missing part; or
/// one of the above.
using Observation = std::variant<Label, std::vector<double>, AnyOf, Likelihood, Interval>;

using Evidence = std::vector<std::pair<std::string, Observation>>;

/// An observation that has been checked against a network.
struct Finding {
  enum class Kind {
    State,    // discrete: `state`
    Weights,  // discrete: `numbers` has one for each state, and not all are zero
    Values,   // continuous: `numbers` has one for each component, and not all are NaN
    Range,    // continuous scalar: `numbers` is {low, high}, with low <= high
  };

  NodeId node;
  Kind kind;
  int state = 0;
  std::vector<double> numbers;
};

/// In node order, at most one for a node.
using Findings = std::vector<Finding>;

/// The node's finding, or null.
const Finding* find_finding(const Findings& findings, NodeId node);

/// Throws EvidenceError for an unknown name or state or a value of the wrong kind, and
/// ImpossibleEvidence for an observation that allows no value.
Findings resolve(const Network& network, const Evidence& evidence);

}  // namespace bayesweave
