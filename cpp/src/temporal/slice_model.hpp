#pragma once

#include <array>
#include <cmath>
#include <limits>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "base/meter.hpp"
#include "base/parallel.hpp"
#include "bayesweave/model/batch.hpp"
#include "bayesweave/temporal/dynamic_network.hpp"

namespace bayesweave::temporal {

inline constexpr double kBlank = std::numeric_limits<double>::quiet_NaN();

/// What one time step observes, by slot: a number, a state's position, or NaN.
using Seen = std::span<const double>;

/// A dynamic network as two networks with the same ids: one for the first step, one for the rest.
/// Node `i` below `first` is node `carried[i]` a step earlier. A slot numbers a scalar of a node.
struct SliceModel {
  /// Throws ModelError if there is no node.
  explicit SliceModel(const DynamicNetwork& dynamic);

  /// Which of the `networks` holds at a time.
  static int kind_at(std::size_t time) { return time == 0 ? 0 : 1; }

  NodeId size() const { return static_cast<NodeId>(variables.size()); }
  const Variable& variable(NodeId node) const { return *variables[node]; }
  std::size_t slot_count() const { return node_of.size(); }
  /// The slots before this one are the previous step's.
  std::size_t carried_slots() const { return slots[first]; }
  /// Where a node's summary starts in a row of a track.
  std::size_t offset(NodeId node) const { return layout->offsets()[node - first]; }
  std::size_t summary_size() const { return layout->offsets().back(); }
  /// How many of a node's scalars are observed.
  int count_seen(NodeId node, Seen seen) const {
    int count = 0;
    for (int slot = slots[node]; slot < slots[node + 1]; ++slot) count += !std::isnan(seen[slot]);
    return count;
  }
  int width(NodeId node) const { return slots[node + 1] - slots[node]; }

  /// These two throw EvidenceError for what a filter cannot observe.
  void read(const Evidence& evidence, std::vector<double>& seen) const;
  void check(const CaseTable& data) const;
  /// `seen` is empty, or holds another row of the same table.
  void read(const CaseTable& data, std::size_t row, std::vector<double>& seen) const;

  std::array<Network, 2> networks;
  std::vector<NodeId> carried;
  NodeId first;
  std::vector<const Variable*> variables;
  /// By node, and then the count.
  std::vector<int> slots{0};
  /// By slot: its node, and the slot of the same scalar in the present step.
  std::vector<NodeId> node_of;
  std::vector<int> present;
  /// By node: whether anything depends on it, in its step or the next.
  std::vector<bool> has_children;
  /// Of all the nodes of a slice, by their ids in the dynamic network.
  std::shared_ptr<const Layout> layout;
};

/// Counts a pass over the steps and lets the application stop it: at each, unless they are quick.
class Pace {
 public:
  Pace(const SliceModel& model, std::size_t steps)
      : meter_(steps, "steps"), period_(model.summary_size() > 64 ? 1 : 16) {}
  ~Pace() { meter_.add(uncounted_); }

  void end_step() {
    if (++uncounted_ < period_) return;
    meter_.add(std::exchange(uncounted_, 0));
    check_interrupt();
  }

 private:
  Meter meter_;
  std::size_t period_, uncounted_ = 0;
};

}  // namespace bayesweave::temporal
