#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "sample/gibbs_model.hpp"

namespace bayesweave {

/// What a Metropolis move has learnt about one kind of proposal.
struct Tuning {
  std::uint64_t calls = 0;
  /// The size of each chain's steps.
  std::array<double, kChains> scales{};
  double acceptance = 1;
  /// Places that the chains were in, a column for each scalar.
  std::vector<double> archive;
};

/// Up to kChains chains, one a lane, which one thread advances together.
class ChainGroup {
 public:
  /// The lanes are rounded up to whole vectors. `model` must outlive the group.
  ChainGroup(const ChainModel& model, std::size_t count, const kernels::Stream& stream);
  ChainGroup(const ChainGroup&) = delete;
  ChainGroup& operator=(const ChainGroup&) = delete;

  std::size_t lanes() const { return columns.lanes; }
  /// Grows the arena and the kernels' work to this many columns. It may move either.
  double* reserve(std::size_t arena_columns, std::size_t work_columns);

  /// Runs a forward step on every lane.
  void run(const Step& step, NodeId node);
  /// Writes whatever is observed of a continuous node.
  void put_observed(NodeId node);

  /// Keeps a copy of these nodes, for `restore`.
  void save(std::span<const NodeId> nodes);
  /// Takes the lanes whose `sources` entry is not negative from that lane of the copy.
  void restore(std::span<const NodeId> nodes, const std::array<int, kChains>& sources);

  const ChainModel& model;
  const std::size_t chains;
  Block block;
  kernels::ChainColumns columns{};

  std::vector<Tuning> tunings;
  /// How much of the warm-up is over. Moves tune themselves only below one.
  double progress = 0;

 private:
  std::vector<StateCode*> codes_;
  std::vector<double*> values_, expected_;
  Buffer<double> expectations_, arena_, work_;
  std::vector<StateCode> saved_codes_;
  std::vector<double> saved_values_;
};

/// Changes some nodes in a way that leaves the posterior as it is. It is constant, so groups share
/// it.
class Update {
 public:
  virtual ~Update() = default;
  virtual void run(ChainGroup& group) const = 0;
};

/// Adds the log density of some factors at the chains' values, or of what is left of them when
/// Gaussian nodes are integrated out.
class Density {
 public:
  virtual ~Density() = default;
  virtual void add(ChainGroup& group, Score& score) const = 0;
};

using UpdatePtr = std::unique_ptr<const Update>;
using DensityPtr = std::shared_ptr<const Density>;

DensityPtr make_density(const ChainModel& model, FactorId id);
/// Of a node given its parents, with every constant in it.
DensityPtr make_normalised_density(const Network& network, NodeId node);

/// log(first / second) in one lane, where a point mass is worth more than any likely density.
inline double log_ratio(const Score& first, const Score& second, std::size_t lane) {
  return first.log[lane] - second.log[lane] + 0x1p32 * (first.masses[lane] - second.masses[lane]);
}

/// Owns the lists that the kernels' plain data points to.
template <class T>
class Views {
 public:
  kernels::View<T> keep(std::vector<T> list) {
    const std::vector<T>& kept = lists_.emplace_back(std::move(list));
    return {kept.data(), kept.size()};
  }

 private:
  std::vector<std::vector<T>> lists_;
};

}  // namespace bayesweave
