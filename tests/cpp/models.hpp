#pragma once

// Networks to test on, and a plain way to answer queries that shares no code with the engines.

#include "bayesweave/bayesweave.hpp"
#include "bayesweave/model/factors.hpp"

namespace bayesweave {

/// Three-state nodes "n0", "n1", ..., each a child of the `band` just before it, with some zeros.
Network banded(int size, int band = 3);

/// Tables "d0", "d1", ..., with some zeros, and then linear Gaussian scalars "x0", "x1", ...
Network random_network(unsigned seed, int discrete, int continuous);

/// Some values from one draw of a random network, so that they are possible.
Evidence random_evidence(const Network& network, unsigned seed);

/// A node of each family, named after it, with parameters that depend on other nodes.
Network every_family();

struct Enumeration {
  double log_evidence = 0;
  /// Of the most probable discrete states, together with the evidence.
  double log_best = 0;
  /// By node: its probabilities, or its mean and variance.
  std::vector<std::vector<double>> values;
};

/// Sums over every discrete state of a random network, given states and values.
Enumeration enumerate(const Network& network, const Findings& findings);

/// Each throws unless the targets and the log evidence agree: to rounding, or within five standard
/// errors that are themselves small.
void check_exact(const Posterior& posterior, const Enumeration& truth);
void check_sampled(const Posterior& posterior, const Enumeration& truth);

/// A table of draws of scalars, with a share of the cells blank and no column for `hidden` nodes.
class Cases {
 public:
  Cases(const Samples& samples, double blank_share, const std::vector<NodeId>& hidden = {});

  const CaseTable& table() const { return *table_; }

 private:
  std::vector<std::vector<StateCode>> codes_;
  std::vector<std::vector<double>> values_;
  std::optional<CaseTable> table_;
};

}  // namespace bayesweave
