#include "sample/sampled_posterior.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/meter.hpp"
#include "bayesweave/base/runtime.hpp"
#include "kernels/columns.hpp"
#include "sample/joint_scope.hpp"
#include "sample/weight_tail.hpp"

namespace bayesweave {
namespace {

/// The draws of one chunk, for a joint.
struct Chunk {
  std::vector<std::int64_t> cells;
  std::vector<double> weights;
  Joint kept;
};

/// All that a query keeps of some draws.
struct Digest {
  Summary summary;
  WeightTail tail{};
};

/// Of every draw, or of one part's. It merges part by part, to round as a delegated run does.
Digest digest(const ForwardPlan& plan, const Layout& layout, std::optional<std::size_t> part) {
  // Many slots keep the threads busy between merges; few keep large summaries in bounds.
  const std::size_t slots =
      thread_count() * std::clamp<std::size_t>((1 << 18) / (layout.offsets().back() + 1), 2, 64);
  Digest total{Summary(layout)};
  Summary in_part(layout);
  std::vector<Summary> chunks(slots, in_part);
  std::vector<Summary> blocks(slots, in_part);
  std::vector<WeightTail> tails(plan.run().proposal ? slots : 0);
  const auto visit = [&](const Draws& draws, std::size_t slot) {
    blocks[slot].describe(draws, plan.is_weighted());
    chunks[slot].merge(blocks[slot]);
    if (!tails.empty())
      tails[slot].add({draws.block.log_weights(), draws.block.size}, draws.point_masses);
  };
  const auto finish = [&](std::size_t slot, bool ends_part) {
    in_part.merge(chunks[slot]);
    chunks[slot].clear();
    if (!ends_part) return;
    total.summary.merge(in_part);
    in_part.clear();
  };
  plan.draw(slots, visit, finish, part);
  for (const WeightTail& tail : tails) total.tail.merge(tail);
  return total;
}

Digest digest_elsewhere(const ForwardPlan& plan, const Layout& layout,
                        const Delegation& delegation) {
  Digest total{Summary(layout)};
  Meter meter(plan.run().n, "draws");
  delegation.run(plan.parts(), [&](std::size_t part, Parcel& reply) {
    Digest theirs{Summary(layout)};
    theirs.summary.get(reply);
    theirs.tail.get(reply);
    total.summary.merge(theirs.summary);
    total.tail.merge(theirs.tail);
    meter.add(plan.draws_in(part));
  });
  return total;
}

}  // namespace

void summarise_part(const ForwardPlan& plan, std::vector<NodeId> targets, std::size_t part,
                    Parcel& reply) {
  const Layout layout(plan.network(), std::move(targets));
  const Digest mine = digest(plan, layout, part);
  mine.summary.put(reply);
  mine.tail.put(reply);
}

SampledPosterior::SampledPosterior(ForwardPlan plan, std::vector<NodeId> targets,
                                   std::string method, Findings findings,
                                   const Delegation& delegation)
    : plan_(std::move(plan)), findings_(std::move(findings)) {
  layout_ = std::make_shared<const Layout>(plan_.network(), std::move(targets));
  auto [total, tail] =
      delegation ? digest_elsewhere(plan_, *layout_, delegation) : digest(plan_, *layout_, {});
  totals_ = total.totals();
  diagnostics_.method = std::move(method);
  diagnostics_.draws = totals_.draws;
  diagnostics_.ess = total.ess();
  if (totals_.weight == 0) return;
  total.estimate(findings_, values_, errors_);
  if (plan_.run().proposal) diagnostics_.pareto_k = tail.shape(total.ess());
  if (findings_.empty()) return;
  log_evidence_ = total.log_mean_weight() + plan_.log_scale();
  diagnostics_.log_evidence_error = total.log_mean_weight_error();
}

void SampledPosterior::adopt(const Posterior& exact) {
  const Layout& theirs = *exact.layout();
  for (std::size_t at = 0; at < theirs.targets().size(); ++at) {
    const auto numbers = exact.values().subspan(theirs.offsets()[at],
                                                theirs.offsets()[at + 1] - theirs.offsets()[at]);
    const std::size_t offset = layout_->offsets()[layout_->position(theirs.targets()[at])];
    std::ranges::copy(numbers, &values_[offset]);
    std::fill_n(&errors_[offset], numbers.size(), 0.0);
  }
}

void SampledPosterior::resample(
    int count, const std::function<void(Block&, std::size_t, double)>& visit) const {
  double level = 0.5;
  plan_.draw(1, [&](const Draws& draws, std::size_t /*slot*/) {
    if (draws.point_masses < totals_.point_masses) return;
    for (std::size_t lane = 0; lane < draws.block.size; ++lane) {
      level += std::exp(draws.block.log_weights()[lane] - totals_.shift) / totals_.weight * count;
      const double picks = std::floor(level);
      if (picks > 0) visit(draws.block, lane, picks / count);
      level -= picks;
    }
  });
}

Joint SampledPosterior::joint(std::span<const NodeId> nodes) const {
  const JointScope scope(layout_->network(), nodes);
  // A draw lighter than the threshold is kept with a chance of its weight over it, at its weight.
  const double threshold = totals_.draws > scope.most_draws ? totals_.weight / scope.most_draws : 0;

  Joint result;
  result.probabilities.resize(scope.cells);
  std::vector<Chunk> chunks(4 * static_cast<std::size_t>(thread_count()));
  const auto visit = [&](const Draws& draws, std::size_t slot) {
    if (draws.point_masses < totals_.point_masses) return;
    Block& block = draws.block;
    Chunk& chunk = chunks[slot];
    double* const weights = block.scratch(2);
    double* const uniform = weights + block.stride();
    kernels::active<kernels::Columns>().to_weights(block.log_weights(), totals_.shift, block.size,
                                                   weights);
    // Draws of its own, so that the subsample is the same whichever nodes were asked for.
    kernels::Stream stream(~plan_.run().seed, block.first);
    kernels::active<kernels::Random>().uniform(stream, block.size, uniform);
    for (std::size_t lane = 0; lane < block.size; ++lane) {
      if (!scope.discrete.empty()) {
        chunk.cells.push_back(scope.cell(block, lane));
        chunk.weights.push_back(weights[lane]);
      }
      if (scope.inputs.empty() || weights[lane] <= uniform[lane] * threshold) continue;
      scope.keep(block, lane, std::max(weights[lane], threshold), chunk.kept);
    }
  };
  const auto finish = [&](std::size_t slot, bool /*ends_part*/) {
    const Chunk chunk = std::exchange(chunks[slot], {});
    for (std::size_t at = 0; at < chunk.cells.size(); ++at)
      result.probabilities[chunk.cells[at]] += chunk.weights[at];
    JointScope::append(chunk.kept, result);
  };
  plan_.extended(nodes).draw(chunks.size(), visit, finish);
  if (scope.discrete.empty()) result.probabilities = {1};
  return JointScope::normalised(std::move(result));
}

}  // namespace bayesweave
