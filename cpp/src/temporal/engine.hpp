#pragma once

#include <functional>
#include <initializer_list>
#include <memory>

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/temporal/filter.hpp"
#include "temporal/partition.hpp"

namespace bayesweave::temporal {

/// One way of taking a step. It has scratch memory, but all that it remembers is in the state.
class Engine {
 public:
  explicit Engine(std::shared_ptr<const SliceModel> slices) : model(std::move(slices)) {}
  virtual ~Engine() = default;

  virtual std::string_view method() const = 0;
  /// Whether the arrays of a state past time 0 have the right sizes and kinds of value.
  virtual bool accepts(const FilterState& state) const = 0;

  /// Fills in the arrays of `after`, and `summary` unless it is null. Returns the log density of
  /// what is seen. It clears `after.exact` if it approximates.
  virtual double advance(const FilterState& before, Seen seen, FilterState& after,
                         double* summary) = 0;
  virtual void smooth(const CaseTable& data, FilterState start, Track& track) = 0;

  using Visit = std::function<void(const FilterState& before, const FilterState& after)>;
  /// Takes a step for each row, and fills in the track; its marginals only if there is no `visit`.
  void run(const CaseTable& data, FilterState& state, Track& track, const Visit& visit);
  virtual void filter(const CaseTable& data, FilterState& state, Track& track) {
    run(data, state, track, {});
  }
  /// One of those steps, into one row of the track.
  void step(const FilterState& before, Seen seen, FilterState& after, Track& track, std::size_t row,
            bool summarize = true);

  const std::shared_ptr<const SliceModel> model;
};

/// An engine that sums over every discrete state.
class ExactEngine : public Engine {
 public:
  using Engine::Engine;

  /// The discrete part of the most probable path, by node and then by row. Returns whether it is
  /// exact.
  virtual bool best_states(const CaseTable& data, std::vector<std::vector<StateCode>>& path) = 0;
};

/// The quickest engine that is exact for the model. It is an ExactEngine if any node is discrete.
std::unique_ptr<Engine> make_exact_engine(std::shared_ptr<const SliceModel> model,
                                          std::size_t components);
/// Every node is linear Gaussian.
std::unique_ptr<Engine> make_kalman_engine(std::shared_ptr<const SliceModel> model,
                                           Partition partition);
/// Every node is a table or part of an Emission, and only tables are carried.
std::unique_ptr<ExactEngine> make_table_engine(std::shared_ptr<const SliceModel> model,
                                               Partition partition);
std::unique_ptr<ExactEngine> make_mixture_engine(std::shared_ptr<const SliceModel> model,
                                                 Partition partition, std::size_t components);
std::unique_ptr<Engine> make_particle_engine(std::shared_ptr<const SliceModel> model,
                                             const ParticleOptions& options);

/// Runs `work`, and puts the time before the message of any ModelError.
template <class Work>
decltype(auto) at_time(std::size_t time, const Work& work) {
  try {
    return work();
  } catch (const ModelError& error) {
    throw ModelError(concat("at time step ", time, ", ", error.what()));
  }
}

/// Throws ImpossibleEvidence, naming what is seen.
[[noreturn]] void refuse_observation(const SliceModel& model, Seen seen, std::size_t time);
/// "'x', 'y'", for the nodes of which something is seen.
std::string describe_seen(const SliceModel& model, Seen seen);

/// Some arrays from each step of a forward pass, for the pass back.
class History {
 public:
  using Arrays = std::initializer_list<std::span<const double>>;

  explicit History(std::size_t steps) : steps_(steps) {}

  /// Throws TooLarge unless a history of this size fits in memory.
  static void check_room(std::size_t steps, double bytes);
  /// Throws TooLarge as soon as the rest of the steps, at this size, would not fit in memory.
  void push(Arrays arrays);
  std::span<const double> at(std::size_t step, std::size_t array) const;

  /// A state's four arrays.
  void push(const FilterState& state) {
    push({state.log_weights, state.ranks, state.values, state.beliefs});
  }
  void load(std::size_t step, FilterState& state) const;

 private:
  std::size_t steps_;
  std::vector<Buffer<double>> chunks_;
  std::size_t used_ = 0;
  double bytes_ = 0;
  /// Each array follows its size.
  std::vector<const double*> starts_;
};

}  // namespace bayesweave::temporal
