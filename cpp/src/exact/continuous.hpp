#pragma once

// The seam between the two halves of an exact query. The continuous variables are eliminated first,
// which leaves tables of weights over discrete scopes. The table pass takes those as factors, and
// gives back what it found on the same scopes, for the way down.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "bayesweave/graph/lists.hpp"
#include "bayesweave/model/evidence.hpp"
#include "bayesweave/model/posterior.hpp"
#include "bayesweave/model/samples.hpp"
#include "exact/limits.hpp"
#include "exact/scratch.hpp"
#include "kernels/random.hpp"
#include "kernels/table.hpp"

namespace bayesweave {

/// What a plan is for.
enum class Goal : std::uint8_t {
  Marginals,  // of each target; with no target, only the evidence's probability
  Joint,      // of all the targets together
  Maximum,    // the most probable values of the targets
  Draws,      // of every node in the plan
  Batch,      // marginals, for kCases cases at a time
};

using kernels::kCases;

/// A configuration's weight. One more point mass outranks any finite `log`; -inf is impossible.
struct LogWeight {
  double log = 0;
  std::int32_t point_masses = 0;
};

struct ContinuousRequest {
  const Network& network;
  Goal goal;
  /// The linear Gaussian nodes whose conditionals take part, in increasing order. A continuous
  /// parent that is not among them is fully observed.
  std::span<const NodeId> nodes;
  /// Marginals and Batch: continuous members of `nodes`. Joint: none if all that were asked for are
  /// discrete, else all of them in order, observed ones too (which may be outside `nodes`).
  /// Maximum: none if the continuous nodes are to be integrated out, else `nodes`. Draws: `nodes`.
  std::span<const NodeId> targets;
  /// Only their shape is fixed: which nodes, of which kind, and which components are NaN. In a
  /// batch no selector has a State finding, and NaN marks a column that has blanks.
  const Findings& findings;
  /// Empty, or the user's order of elimination; nodes that it leaves out go last.
  std::span<const NodeId> order;
  double memory_limit;
  /// See OrderingOptions::effort.
  double effort;
};

struct ContinuousTree;

/// The continuous half of a plan. It is constant; each call works in the caller's scratch memory,
/// which it finds as `collect` left it. Tables lie end to end, each row-major over its scope.
class ContinuousPlan {
 public:
  /// Throws TooLarge before allocating anything large.
  explicit ContinuousPlan(const ContinuousRequest& request);
  ~ContinuousPlan();

  /// Discrete nodes, with no State finding and more than one state. A scope may be empty.
  const Lists& scopes() const;
  /// Of one run: arithmetic, in units of about a nanosecond, and scratch memory.
  double operations() const;
  double bytes() const;

  /// Fills in the tables, whose product is the density of the continuous evidence (for a Maximum
  /// with targets, the peak of the joint density).
  void collect(const Findings& findings, Scratch& scratch, std::span<LogWeight> weights) const;

  /// Marginals: writes the mean and covariance of each of the request's targets where `layout`
  /// says. `beliefs` holds the posterior of each scope, laid out like the weights.
  void moments(Scratch& scratch, std::span<const double> beliefs, const Layout& layout,
               std::span<double> values) const;
  /// Joint, with targets: the whole answer. One of the scopes holds all that it needs.
  Joint joint(Scratch& scratch, std::span<const double> beliefs) const;
  /// Maximum, with targets: appends a Values finding for each. `states` is indexed by node.
  void maximum(Scratch& scratch, std::span<const StateCode> states, Findings& best) const;
  /// Draws: stores `count` draws of each target from `first` on, given a column of codes for each
  /// discrete node of the plan, indexed by node. Threads call it at once, each with its own `work`.
  void draw(const Scratch& scratch, Scratch& work, std::span<const StateCode* const> codes,
            kernels::Stream& stream, std::size_t first, std::size_t count, Samples& samples) const;

  /// Batch: as `collect` and `moments`, with every number replaced by kCases of them in a row.
  /// `columns` is indexed by node: null, or width by kCases values, with NaN for a blank. A case
  /// that is impossible has beliefs of zero, and its values are ignored.
  void collect_cases(std::span<const double* const> columns, Scratch& scratch,
                     std::span<LogWeight> weights) const;
  void moments_of_cases(Scratch& scratch, std::span<const double> beliefs, const Layout& layout,
                        std::span<double> values) const;

 private:
  std::unique_ptr<const ContinuousTree> tree_;
};

}  // namespace bayesweave
