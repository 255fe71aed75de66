// The Kalman filter and the two-filter smoother, where every node is linear Gaussian. It is the
// mixture engine's step for one hypothesis, without the bookkeeping.

#include <algorithm>
#include <cmath>

#include "temporal/engine.hpp"
#include "temporal/slice_block.hpp"
#include "temporal/steady_step.hpp"

namespace bayesweave::temporal {
namespace {

class KalmanEngine : public Engine {
 public:
  KalmanEngine(std::shared_ptr<const SliceModel> slices, Partition partition)
      : Engine(std::move(slices)),
        partition_(std::move(partition)),
        lanes_(*model, partition_),
        belief_size_(partition_.belief_size()) {}

  std::string_view method() const override { return "kalman"; }

  bool accepts(const FilterState& state) const override {
    return state.ranks.empty() && fits(*model, partition_, state, 1);
  }

  double advance(const FilterState& before, Seen seen, FilterState& after,
                 double* summary) override {
    after.log_weights.resize(1);
    after.beliefs.resize(belief_size_);
    return forward(before.time, seen, before.beliefs.data(), after.beliefs.data(),
                   {.summary = summary});
  }

  void filter(const CaseTable& data, FilterState& state, Track& track) override {
    if (data.rows() == 0) return;
    Pace pace(*model, data.rows());
    state.log_weights.resize(1);
    state.beliefs.resize(belief_size_);
    go_forward(data, state, track, nullptr, pace);
  }

  void smooth(const CaseTable& data, FilterState start, Track& track) override {
    const std::size_t steps = data.rows();
    History::check_room(steps, static_cast<double>(steps) * (belief_size_ + 2) * sizeof(double));
    Record record{Buffer<double>((steps + 1) * belief_size_ + 1), Buffer<Belief>(steps + 1)};
    Pace pace(*model, 2 * steps);
    go_forward(data, start, track, &record, pace);
    go_back(data, record.beliefs.data(), track, pace);
  }

 private:
  /// After a steady step, the rows have other constants than their own.
  struct Belief {
    const double *rows, *constants;
  };
  /// The belief before each step, and after the last.
  struct Record {
    Buffer<double> numbers;
    Buffer<Belief> beliefs;
  };

  double forward(std::size_t time, Seen seen, const double* before, double* after,
                 GaussianPart::Request request) {
    lanes_.begin(time, 1);
    request.nodes = request.summary != nullptr;
    request.time = time;
    GaussianPart& part = lanes_.gaussians();
    part.evaluate(lanes_.block());
    part.advance(lanes_.block(), seen, {time == 0 ? nullptr : before}, after, request);
    const double log_density = *lanes_.block().log_weights();
    if (log_density == kDead) refuse_observation(*model, seen, time);
    return log_density;
  }

  /// Whether the same scalars are seen in `count` more rows.
  bool lasts(const CaseTable& data, std::size_t row, Seen seen, std::size_t count) const {
    std::vector<double> later;
    const auto is_blank = [](double value) { return std::isnan(value); };
    for (std::size_t next = row + 1; next <= row + count; ++next) {
      if (next == data.rows()) return false;
      model->read(data, next, later);
      if (!std::ranges::equal(seen, later, {}, is_blank, is_blank)) return false;
    }
    return true;
  }

  /// Writes the marginals only if there is no `record`.
  void go_forward(const CaseTable& data, FilterState& state, Track& track, Record* record,
                  Pace& pace) {
    SteadyStep steady(*model, partition_, record == nullptr);
    const SteadyStep::Probe probe = [&](const SteadyStep::Trial& trial) {
      return forward(state.time, trial.seen, trial.moving, trial.next,
                     {.summary = trial.summary,
                      .residuals = trial.residuals,
                      .has_intercepts = trial.has_intercepts});
    };
    std::vector<double> seen, assembled(belief_size_), spare(2 * belief_size_);
    Belief belief{state.beliefs.data(), nullptr};
    const auto whole = [&] {
      if (belief.constants == nullptr) return belief.rows;
      steady.assemble(belief.rows, belief.constants, assembled.data());
      return std::as_const(assembled).data();
    };
    double* unused = record != nullptr ? record->numbers.data() : nullptr;
    bool is_steady = false;
    for (std::size_t row = 0; row < data.rows(); ++row, ++state.time, pace.end_step()) {
      model->read(data, row, seen);
      if (record != nullptr) record->beliefs[row] = belief;
      double* const summary = record != nullptr ? nullptr : track.row(row);
      std::optional<double> log_density;
      if (steady.continues(seen) && is_steady) log_density = steady.apply(seen, nullptr, summary);
      if (log_density) {
        belief.constants = record != nullptr ? unused : steady.constants().data();
        if (record != nullptr) unused = std::ranges::copy(steady.constants(), unused).out;
      } else {
        double* const after = record != nullptr
                                  ? std::exchange(unused, unused + belief_size_)
                                  : spare.data() + (belief.rows == spare.data() ? belief_size_ : 0);
        at_time(state.time, [&] {
          log_density = forward(state.time, seen, whole(), after, {.summary = summary});
          // Only a true step can tell a redundant exact observation from a contradiction.
          const double* const masses = lanes_.gaussians().point_masses();
          is_steady = steady.has_settled(after) && (masses == nullptr || *masses == 0) &&
                      steady.enter(after, nullptr,
                                   lasts(data, row, seen, steady.payback(false)) ? probe : nullptr);
        });
        belief = {after, nullptr};
      }
      double* const ending = track.row(row) + model->summary_size();
      state.log_evidence += ending[0] = *log_density;
      ending[1] = 0;
    }
    track.log_evidence = state.log_evidence;
    if (record != nullptr) record->beliefs[data.rows()] = belief;
    if (record == nullptr) std::copy_n(whole(), belief_size_, state.beliefs.begin());
  }

  void go_back(const CaseTable& data, const Belief* beliefs, Track& track, Pace& pace) {
    SteadyStep steady(*model, partition_, true);
    std::size_t time = data.rows();
    lanes_.begin(1, 1);
    if (lanes_.gaussians().retreats_from_after()) ++beliefs;
    const auto retreat = [&](const SteadyStep::Trial& trial) {
      lanes_.begin(time, 1);
      lanes_.gaussians().retreat(
          lanes_.block(), trial.seen, {trial.fixed}, {trial.moving}, trial.next,
          {.summary = trial.summary, .time = time, .has_intercepts = trial.has_intercepts});
      return 0.0;
    };
    const SteadyStep::Probe probe = retreat;
    std::vector<double> seen, later(belief_size_), earlier(belief_size_), assembled(belief_size_);
    // The filter's rows for which the steps are steady; null if they are not.
    const double* steady_rows = nullptr;
    for (; time-- > 0; pace.end_step()) {
      model->read(data, time, seen);
      const double *const rows = beliefs[time].rows, *const constants = beliefs[time].constants;
      if (steady.continues(seen) && constants != nullptr && rows == steady_rows &&
          steady.apply(seen, constants, track.row(time))) {
        continue;
      }
      if (steady_rows != nullptr)
        steady.assemble(later.data(), steady.constants().data(), later.data());
      if (constants != nullptr) steady.assemble(rows, constants, assembled.data());
      at_time(time, [&] {
        const double* const before = constants != nullptr ? assembled.data() : rows;
        retreat({time + 1 == data.rows() ? nullptr : later.data(), time == 0 ? nullptr : before,
                 seen, earlier.data(), track.row(time), nullptr, true});
        later.swap(earlier);
        const auto repays = [&](std::size_t count) {
          return time > count && beliefs[time - count].rows == rows;
        };
        const bool is_steady =
            steady.has_settled(later.data()) && constants != nullptr &&
            steady.enter(later.data(), rows, repays(steady.payback(true)) ? probe : nullptr);
        steady_rows = is_steady ? rows : nullptr;
      });
    }
  }

  Partition partition_;
  SliceBlock lanes_;
  std::size_t belief_size_;
};

}  // namespace

std::unique_ptr<Engine> make_kalman_engine(std::shared_ptr<const SliceModel> model,
                                           Partition partition) {
  return std::make_unique<KalmanEngine>(std::move(model), std::move(partition));
}

}  // namespace bayesweave::temporal
