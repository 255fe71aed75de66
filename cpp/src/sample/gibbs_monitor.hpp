#pragma once

#include <span>
#include <vector>

#include "bayesweave/model/posterior.hpp"
#include "sample/delegation.hpp"
#include "sample/gibbs_group.hpp"

namespace bayesweave {

/// Each chain is cut in halves, for R-hat, and each half in equal batches, whose means give errors
/// that allow for autocorrelation.
struct Batching {
  /// At least `n` sweeps in all. Many chains need no further cuts.
  Batching(std::uint64_t n, std::uint64_t chain_count);

  std::uint64_t sweeps() const { return 2 * in_half * length; }

  std::uint64_t chains, in_half, length;
};

struct ChainEstimate {
  /// Laid out as a Posterior's are.
  std::vector<double> values, errors;
  Diagnostics diagnostics;
  /// The node with the largest R-hat.
  NodeId slowest = 0;
  /// The largest error of a probability, or of a mean in standard deviations.
  double worst_error = 0;
};

/// Sums over the kept sweeps. It watches each state and scalar of the targets and of every moved
/// node, since a target may look settled while a node that it depends on is stuck.
class Monitor {
 public:
  /// Sums are taken about the values of the first chain of `first`, for precision.
  Monitor(const Layout& layout, ChainGroup& first, std::size_t groups, Batching batching);

  /// Threads may record different groups at once.
  void record(std::size_t index, ChainGroup& group, std::uint64_t sweep);
  ChainEstimate estimate() const;

  /// What `estimate` needs of one group, for a monitor in another process.
  void put(std::size_t index, Parcel& parcel) const {
    parcel.put(centres_, groups_[index].tallies, groups_[index].products);
  }
  void get(std::size_t index, Parcel& parcel) {
    parcel.get(centres_, groups_[index].tallies, groups_[index].products);
  }

 private:
  struct Watched {
    NodeId node;
    bool is_discrete;
    /// Its statistics, one for each state or scalar.
    std::size_t first, count;
    /// Its place in the layout, or kNoTarget.
    std::size_t offset;
  };

  /// Over batches and chains, for one statistic.
  struct Tally {
    double means = 0, batch_squares = 0, half_squares = 0, draw_squares = 0;
    double expected = 0, expected_squares = 0;
  };

  struct Sums {
    /// A column for each statistic.
    std::vector<double> draws, squares, expected, halves;
    std::vector<Tally> tallies;
    /// Of a vector's components, laid out like the covariances.
    std::vector<double> products;
  };

  void add_products(const Watched& watched, ChainGroup& group, Sums& sums) const;
  void close_batch(const ChainGroup& group, bool closes_half, Sums& sums) const;
  void put_observed(ChainEstimate& estimate) const;

  const Layout& layout_;
  const ChainModel& model_;
  Batching batching_;
  std::vector<Watched> watched_;
  std::vector<double> centres_;
  std::vector<Sums> groups_;
};

}  // namespace bayesweave
