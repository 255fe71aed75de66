#pragma once

#include <memory>
#include <tuple>

#include "bayesweave/temporal/filter.hpp"
#include "kernels/wide.hpp"
#include "temporal/emission.hpp"
#include "temporal/frontier.hpp"

namespace bayesweave::temporal {

/// Runs a frontier. Each pass is tried on doubles, and again on wide numbers if an underflow
/// could matter. A table over the carried variables is in a state's `beliefs`; if doubles cannot
/// hold it, those are mantissas, and its `values` and `ranks` hold the rest.
class TableSlice {
 public:
  /// The model and the partition must outlive it.
  TableSlice(const SliceModel& model, const Partition& partition, int kind);

  /// Returns the log density of what is seen. `summary` may be null.
  double advance(const FilterState& before, Seen seen, FilterState& after, double* summary,
                 bool maximize);
  /// Writes the marginals, given the tables on both sides of the step and the message `later`,
  /// which is empty at the last step, and passes the message back.
  void retreat(const FilterState& before, const FilterState& after, Seen seen,
               const FilterState& later, FilterState& earlier, double* summary);
  /// After steps that maximized: from the best `states` of the carried nodes, finds all the others,
  /// those of the step before included.
  void trace(const FilterState& before, Seen seen, std::vector<int>& states);

 private:
  template <class Number>
  struct Memory {
    std::vector<Number> tables, message, next_message, own_state, belief;
    std::vector<std::vector<Number>> factors;
  };
  template <class Number>
  class Pass;
  template <class Work>
  void in_range(Seen seen, bool describes, bool maximize, const Work& work);

  const SliceModel& model_;
  const Network& network_;
  Frontier frontier_;
  /// Whether no state of a step can matter to the later ones once it is very unlikely.
  bool forgets_;
  /// By link.
  std::vector<std::unique_ptr<Emission>> emissions_;
  std::tuple<Memory<double>, Memory<kernels::Wide>> memory_;
  std::vector<double> weights_;
};

/// The position of the largest entry of a state's table.
std::size_t best_entry(const FilterState& state);

}  // namespace bayesweave::temporal
