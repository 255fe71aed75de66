#include "temporal/gaussian_part.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/base/runtime.hpp"
#include "kernels/columns.hpp"
#include "kernels/elementwise.hpp"

namespace bayesweave::temporal {
namespace {

constexpr std::size_t kWeightColumns = 3;

void grow(Buffer<double>& buffer, std::size_t size) {
  if (buffer.size() >= size) return;
  const double bytes = static_cast<double>(size) * sizeof(double);
  if (bytes > 1e6 && bytes > usable_memory() / 4.0) {
    throw TooLarge(concat("the Gaussian part of one step takes ", describe_bytes(bytes),
                          "; use ParticleFilter with guided off"));
  }
  buffer = Buffer<double>(size);
  std::fill_n(buffer.data(), size, 0.0);
}

[[noreturn]] void refuse_range(const Variable& variable) {
  throw ModelError(concat("the distribution of '", variable.name,
                          "' is beyond the range of double precision; rescale the model"));
}

}  // namespace

GaussianPart::GaussianPart(const SliceModel& model, const Partition& partition, int kind,
                           std::vector<NodeId> nodes)
    : model_(model),
      partition_(partition),
      nodes_(std::move(nodes)),
      rows_(model, partition, kind, nodes_),
      is_kept_(model.slot_count()),
      column_of_(model.slot_count()),
      readouts_(nodes_.size() + 1),
      covariance_starts_(model.size() + 1) {
  for (const NodeId node : nodes_) {
    covariance_starts_[node] = covariance_starts_.back();
    covariance_starts_.back() += model.width(node) * model.width(node);
    for (int slot = model.slots[node]; slot < model.slots[node + 1]; ++slot) slots_.push_back(slot);
  }
  scalars_ = slots_.size();
  for (const int slot : partition.kept) {
    slots_.push_back(model.present[slot]);
    is_kept_[slots_.back()] = 1;
  }
  slots_.insert(slots_.end(), partition.kept.begin(), partition.kept.end());

  slice_.row_count = scalars_;
  slice_.terms = rows_.terms();
  slice_.readout_slots = slots_.data();
  slice_.column_of = column_of_.data();
  slice_.slots = model.slot_count();
  slice_.kept_slots = slots_.data() + scalars_;
  slice_.kept = partition.kept.size();
  slice_.tail = partition.tail;
}

// Children come before their parents, so that a node's row starts at its own column.
void GaussianPart::number_columns(Seen seen, bool has_before, bool is_backward, bool draws) {
  std::int32_t next = 0;
  const auto number_kept = [&](std::size_t first) {
    for (std::size_t at = 0; at < slice_.kept; ++at) column_of_[slots_[first + at]] = next++;
  };
  const auto number_before = [&] {
    slice_.first_before = next;
    if (has_before) number_kept(scalars_ + slice_.kept);
  };
  const auto number_others = [&](bool drawn) {
    for (std::size_t at = scalars_; at-- > 0;) {
      const int slot = slots_[at];
      if (is_kept_[slot] != 0 || (draws && partition_.is_needed[slot]) != drawn) continue;
      column_of_[slot] = std::isnan(seen[slot]) ? next++ : kernels::kObserved;
    }
  };
  if (!is_backward) number_before();
  slice_.first_read = next;
  number_others(false);
  slice_.first_kept = next;
  number_kept(scalars_);
  slice_.first_drawn = next;
  if (draws) number_others(true);
  if (is_backward) number_before();
  slice_.columns = next;
}

void GaussianPart::prepare(Block& block, Seen seen, bool has_before, bool is_backward,
                           Request request) {
  number_columns(seen, has_before, is_backward, request.draws);
  const std::size_t kept = slice_.kept;
  const std::size_t stride = block.stride();
  moment_stride_ = block.size == 1 ? 1 : stride;
  grow(work_, kernels::slice_work_size(slice_.columns, block.size));
  grow(moments_, (covariance_starts_.back() + kept * kept) * moment_stride_);
  grow(columns_, (kWeightColumns + kept + (request.draws ? scalars_ : 0)) * stride);

  std::size_t count = 0;
  const auto ask = [&](std::size_t first, std::size_t size, double* means, std::size_t start) {
    readouts_[count++] = {
        {first, first + size}, means, &moments_[start * moment_stride_], stride, moment_stride_};
  };
  for (std::size_t at = 0, first = 0; request.nodes && at < nodes_.size(); ++at) {
    const NodeId node = nodes_[at];
    const std::size_t width = model_.width(node);
    if (request.summary == nullptr) {
      ask(first, width, block.values(node), covariance_starts_[node]);
    } else {
      double* const means = request.summary + model_.offset(node);
      readouts_[count++] = {{first, first + width}, means, means + width, 1, 1};
    }
    first += width;
  }
  if (request.kept != Request::Kept::Neither && kept > 0) {
    const bool before = request.kept == Request::Kept::Before;
    ask(scalars_ + (before ? kept : 0), kept, &columns_[kWeightColumns * stride],
        covariance_starts_.back());
  }
  if (count == 0) slice_.first_read = slice_.columns;
  slice_.readouts = readouts_.data();
  slice_.readout_count = count;
  slice_.rows = rows_.rows(is_backward).data();
  slice_.residuals = request.residuals;
  slice_.intercepts = request.has_intercepts ? 1 : 0;
  slice_.seen = seen.data();
  slice_.maximize = request.maximize;
  slice_.time = request.time;
  slice_.lanes = block.size;
  slice_.stride = stride;
  slice_.work = work_.data();
}

void GaussianPart::advance(Block& block, Seen seen, Beliefs before, double* after,
                           Request request) {
  if (nodes_.empty()) return;
  prepare(block, seen, before.numbers != nullptr, false, request);
  const std::size_t stride = block.stride();
  double* const normals = columns_.data() + (kWeightColumns + slice_.kept) * stride;
  for (std::size_t at = 0; at < slice_.columns - slice_.first_drawn; ++at) {
    kernels::active<kernels::Random>().normal(block.stream, block.size, normals + at * stride);
  }
  const auto& slices = kernels::active<kernels::Slices>();
  (block.size == 1 ? slices.advance_one : slices.advance_lanes)(slice_, before, normals, after,
                                                                columns_.data());
  multiply_weights(block);
  if (*block.log_weights() > kDead) check_range(request.summary);
}

void GaussianPart::multiply_weights(Block& block) {
  const double* const squares = columns_.data();
  double* const spreads = columns_.data() + block.stride();
  if (block.size == 1) {
    *spreads = std::log(*spreads);
  } else {
    kernels::active<kernels::Elementwise>().log(spreads, block.size, spreads);
  }
  bool is_lost = false;
  double* const log_weights = block.log_weights();
  for (std::size_t lane = 0; lane < block.size; ++lane) {
    log_weights[lane] -= (squares[lane] + spreads[lane]) / 2;
    is_lost |= std::isnan(log_weights[lane]);
  }
  if (is_lost) refuse_range(model_.variable(nodes_[0]));
}

void GaussianPart::retreat(Block& block, Seen seen, Beliefs belief, Beliefs later, double* earlier,
                           Request request) {
  if (nodes_.empty()) return;
  prepare(block, seen, belief.numbers != nullptr, true, request);
  const auto& slices = kernels::active<kernels::Slices>();
  if (request.summary == nullptr) {
    slices.retreat(slice_, belief, later, earlier, columns_.data());
    multiply_weights(block);
  } else if (retreats_from_after()) {
    slices.retreat_from_after(slice_, rows_.separate_moves(), belief, later, earlier);
  } else {
    slices.retreat_without_weights(slice_, belief, later, earlier, nullptr);
  }
  check_range(request.summary);
}

void GaussianPart::check_range(const double* summary) const {
  // The variances bound the covariances.
  for (std::size_t index = 0; summary != nullptr && index < nodes_.size(); ++index) {
    const double* const means = summary + model_.offset(nodes_[index]);
    for (int at = 0, width = model_.width(nodes_[index]); at < width; ++at) {
      if (std::isfinite(means[at]) && std::isfinite(means[width + at * (width + 1)])) continue;
      refuse_range(model_.variable(nodes_[index]));
    }
  }
}

const double* GaussianPart::point_masses() const {
  return nodes_.empty() || slice_.tail == 1 ? nullptr : &columns_[2 * slice_.stride];
}

void GaussianPart::append_kept(std::size_t lane, std::vector<double>& means,
                               std::vector<double>& covariances) const {
  for (std::size_t at = 0; at < slice_.kept; ++at) {
    means.push_back(columns_[(kWeightColumns + at) * slice_.stride + lane]);
  }
  for (std::size_t at = 0; at < slice_.kept * slice_.kept; ++at) {
    covariances.push_back(covariance(model_.size(), at)[lane]);
  }
}

void describe_node(const SliceModel& model, NodeId node, Seen seen, Block& block,
                   const double* weights, double total, const GaussianPart* part, double* summary) {
  const auto& columns = kernels::active<kernels::Columns>();
  double* const means = summary + model.offset(node);
  const std::size_t size = block.size;
  if (const int states = model.variable(node).state_count()) {
    double* const squares = block.scratch(states / block.stride() + 1);
    std::fill_n(means, states, 0.0);
    std::fill_n(squares, states, 0.0);
    columns.count_states(block.codes(node), weights, size, states, means, squares);
    const double sum = std::accumulate(means, means + states, 0.0);
    for (int state = 0; state < states; ++state) means[state] /= sum;
    return;
  }
  const int width = model.width(node);
  const double* const given = &seen[model.slots[node]];
  const auto is_heavy = [share = total / size](double weight) { return 2 * weight >= share; };
  const auto average = [&](const double* x) {
    if (size == 1) return *x;
    const double centre = x[std::find_if(weights, weights + size - 1, is_heavy) - weights];
    return centre + columns.moments(x, centre, weights, size).first / total;
  };
  double* const covariances = means + width;
  for (int one = 0; one < width; ++one) {
    const double* x = block.values(node, one);
    means[one] = std::isnan(given[one]) ? average(x) : given[one];
    for (int other = 0; other <= one; ++other) {
      double entry = 0;
      if (std::isnan(given[one]) && std::isnan(given[other])) {
        if (part != nullptr) entry = average(part->covariance(node, one * width + other));
        if (size > 1) {
          entry += columns.cross_moment(x, means[one], block.values(node, other), means[other],
                                        weights, size) /
                   total;
        }
      }
      covariances[one * width + other] = covariances[other * width + one] = entry;
    }
    if (!std::isfinite(means[one] + covariances[one * (width + 1)]))
      refuse_range(model.variable(node));
  }
}

}  // namespace bayesweave::temporal
