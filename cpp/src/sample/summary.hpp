#pragma once

#include <vector>

#include "bayesweave/model/posterior.hpp"
#include "sample/forward_plan.hpp"

namespace bayesweave {

/// Weighted sums over draws, from which follow the targets' estimates and their errors. Merging
/// summaries in a fixed order gives a result that does not depend on the threads.
class Summary {
 public:
  /// `layout` must outlive the summary.
  explicit Summary(const Layout& layout) : layout_(&layout) {}

  /// Back to no draws, keeping the memory.
  void clear() { totals_ = {}; }
  /// Becomes the summary of one block.
  void describe(const Draws& draws, bool is_weighted);
  void merge(const Summary& other);
  void put(Parcel& parcel) const { parcel.put(totals_, sums_, squares_); }
  void get(Parcel& parcel);

  struct Totals {
    std::uint64_t draws = 0, tries = 0, accepted = 0;
    /// Weights are relative to exp(shift), and count only draws with this many point masses.
    int point_masses = 0;
    double shift = kDead;
    double weight = 0, square = 0;
  };
  const Totals& totals() const { return totals_; }

  double ess() const;
  double log_mean_weight() const;
  double log_mean_weight_error() const;
  /// Laid out as a Posterior's are. There must be some weight.
  void estimate(const Findings& findings, std::vector<double>& values,
                std::vector<double>& errors) const;

 private:
  void describe_continuous(Block& block, NodeId node, const double* weights, std::size_t heaviest,
                           std::size_t offset);

  const Layout* layout_;
  Totals totals_;
  /// The weight of each state; or the mean, then the weighted sums of centred products.
  std::vector<double> sums_;
  /// The same under squared weights, with only the diagonal of the products.
  std::vector<double> squares_;
};

}  // namespace bayesweave
