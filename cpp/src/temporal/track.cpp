#include "bayesweave/temporal/track.hpp"

#include "base/text.hpp"
#include "bayesweave/base/buffer.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/base/runtime.hpp"

namespace bayesweave {

Track::Track(std::shared_ptr<const Layout> layout, std::size_t steps)
    : layout_(std::move(layout)), steps_(steps), width_(layout_->offsets().back() + 2) {
  const double bytes = static_cast<double>(steps) * static_cast<double>(width_ * sizeof(double));
  require_room(bytes, "the track", "filter a part of the series at a time");
  const auto memory = allocate_bytes(static_cast<std::size_t>(bytes));
  values_ = {memory, reinterpret_cast<double*>(memory.get())};
}

std::span<const double> Track::summary(std::string_view name, std::size_t step,
                                       bool discrete) const {
  const NodeId node = layout_->network().id(name);
  if (layout_->network().variable(node).is_discrete() != discrete) {
    throw EvidenceError(concat("'", name, "' has no ", discrete ? "states" : "mean"));
  }
  if (step >= steps_) throw EvidenceError(concat("there is no step ", step, " of ", steps_));
  return {row(step) + layout_->offsets()[node], row(step) + layout_->offsets()[node + 1]};
}

std::span<const double> Track::probabilities(std::string_view name, std::size_t step) const {
  return summary(name, step, true);
}

std::span<const double> Track::mean(std::string_view name, std::size_t step) const {
  return summary(name, step, false).first(layout_->network()[name].variable()->width());
}

std::span<const double> Track::covariance(std::string_view name, std::size_t step) const {
  return summary(name, step, false).subspan(mean(name, step).size());
}

}  // namespace bayesweave
