#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "bayesweave/model/batch.hpp"
#include "bayesweave/model/samples.hpp"
#include "bayesweave/temporal/dynamic_network.hpp"
#include "bayesweave/temporal/track.hpp"

namespace bayesweave {

/// All that a filter remembers, as plain numbers. It suits any filter of the same kind, model and
/// options, which then goes on exactly as the first would have.
struct FilterState {
  /// How many steps have been taken.
  std::size_t time = 0;
  double log_evidence = 0;
  /// False once a mixture has been collapsed, and for particles.
  bool exact = true;
  /// For particles: the seed of the run; the effective sample size; the log of the average weight;
  /// and the log odds against the latest run of observations that they all missed.
  std::uint64_t seed = 0;
  double ess = 0, log_scale = 0, doubt = 0;

  /// For each particle or component. One of higher rank has hit more point masses.
  std::vector<double> log_weights, ranks;
  /// For each scalar that is carried as a value, a row over the particles or components.
  std::vector<double> values;
  /// For each of them, the Gaussian that it carries; or a table over discrete variables.
  std::vector<double> beliefs;
  /// For particles: where the descendants of each of some earlier ones end.
  std::vector<double> families;
};

/// Follows a snapshot of a dynamic network through time, in constant memory. A call that throws
/// leaves the state as it was, and its message gives the time step. Tables are made for the
/// network's `initial()`. A call while another thread is in one throws Error.
class Filter {
 public:
  Filter(Filter&&) noexcept;
  Filter& operator=(Filter&&) noexcept;
  ~Filter();

  /// Takes one step, and gives a track of that step alone.
  Track step(const Evidence& observation);
  /// Takes a step for each row.
  Track extend(const CaseTable& data);
  /// Begins again at time 0, and takes a step for each row.
  Track filter(const CaseTable& data, std::optional<std::uint64_t> seed = {});
  /// What `extend` would give. The rows may hold known inputs, or nothing.
  Track forecast(const CaseTable& future);
  /// Each step given all the rows, which begin at time 0. It leaves the state alone.
  Track smooth(const CaseTable& data, std::optional<std::uint64_t> seed = {});

  FilterState state() const;
  std::size_t time() const;
  double log_evidence() const;
  /// Throws ModelError if the state cannot be one of this filter's.
  void resume(FilterState state);

  const Network& slice() const;

 protected:
  struct Parts;
  explicit Filter(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

/// The jointly most probable value of every variable, a row for each step.
struct Path {
  Samples values;
  /// False if paths had to be dropped to keep within `components`.
  bool exact;
};

/// Forward-backward, or the Kalman filter, or a mixture of Kalman filters, as the model needs. What
/// is neither discrete nor linear Gaussian must be observed, or else a step throws ModelError.
///
/// A switching model keeps at most `components` Gaussians for each joint state of the discrete
/// variables that it carries. Once it has had to merge some, its tracks are no longer `exact`.
class ExactFilter : public Filter {
 public:
  static constexpr std::size_t kComponents = 8;

  explicit ExactFilter(const DynamicNetwork& network, std::size_t components = kComponents);

  Path most_probable(const CaseTable& data);
};

struct ParticleOptions {
  std::size_t n = 10'000;
  /// A fresh one if empty. It gives the same draws at any thread count.
  std::optional<std::uint64_t> seed = {};
  /// Resamples when the effective sample size is below this share of `n`.
  double resample_below = 0.5;
  /// Below this effective sample size the particles have collapsed. The default is `n` / 200,
  /// but from 2 to 10. Zero turns off every check but that some particle has weight.
  std::optional<double> min_ess = {};
  /// Draws linear Gaussian nodes given the step's linear Gaussian observations.
  bool guided = true;
  /// Does not draw them at all where a Kalman filter in each particle will do. Needs `guided`.
  bool rao_blackwellise = true;
  /// If set, smoothing gives each step at least this many later ones, and at most twice as many.
  std::optional<std::size_t> lag = {};
};

/// A filter for any model, on all cores. Particles that collapse or lose the data throw
/// ConvergenceError, whose `result` is the track so far. Each call of `filter` or `smooth` advances
/// the stream, and a seed restarts it.
class ParticleFilter : public Filter {
 public:
  explicit ParticleFilter(const DynamicNetwork& network, const ParticleOptions& options = {});
};

/// One run of the network, with a draw for each row of `inputs`. Its columns may give the values
/// of nodes that have no parents.
Samples simulate(const DynamicNetwork& network, const CaseTable& inputs, std::uint64_t seed);

}  // namespace bayesweave
