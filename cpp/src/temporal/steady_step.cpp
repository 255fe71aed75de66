#include "temporal/steady_step.hpp"

#include <algorithm>
#include <cmath>

namespace bayesweave::temporal {
namespace {

/// A relative change over a whole period that is only rounding error.
constexpr double kSettled = 5e-14;

}  // namespace

SteadyStep::SteadyStep(const SliceModel& model, const Partition& partition, bool describes)
    : model_(model),
      kept_(partition.kept.size()),
      length_(1 + kept_ + partition.tail),
      is_seen_(model.slot_count()) {
  for (std::size_t slot = model.carried_slots(); describes && slot < model.slot_count(); ++slot) {
    const NodeId node = model.node_of[slot];
    means_.push_back(model.offset(node) + slot - model.slots[node]);
  }
}

bool SteadyStep::continues(Seen seen) {
  bool is_same = true;
  for (std::size_t slot = model_.carried_slots(); slot < seen.size(); ++slot) {
    const char own = std::isnan(seen[slot]) ? 0 : 1;
    is_same &= std::exchange(is_seen_[slot], own) == own;
  }
  if (!is_same) run_ = 0;
  return is_same;
}

bool SteadyStep::compare(const double* moving) {
  const bool is_alike = kept_ > 0 && run_ > kPeriod && are_alike(moving, earlier_.data());
  earlier_.assign(moving, moving + kept_ * length_);
  return is_alike;
}

// An exact row is never alike: only true steps follow its rounding error.
bool SteadyStep::are_alike(const double* one, const double* other) const {
  for (std::size_t row = 0, start = 0; row < kept_; ++row, start += length_) {
    const double variance = one[start];
    if (std::isinf(variance) && std::isinf(other[start])) continue;
    if (!(std::abs(variance - other[start]) < kSettled * variance)) return false;
    for (std::size_t column = row; column < kept_; ++column) {
      const double* const lead = one + column * length_;
      const double natural =
          std::isinf(*lead) ? 0 : std::sqrt(variance / *lead) * std::abs(lead[1 + column]);
      const double own = one[start + 1 + column];
      if (!(std::abs(own - other[start + 1 + column]) <= kSettled * (std::abs(own) + natural)))
        return false;
    }
  }
  return true;
}

std::size_t SteadyStep::payback(bool is_backward) const {
  return kPeriod + (kept_ * (is_backward ? 2 : 1) + std::ranges::count(is_seen_, 1)) * 5 / 4;
}

void SteadyStep::read_constants(const double* rows, double* constants) const {
  for (std::size_t row = 0; row < kept_; ++row, rows += length_)
    constants[row] = std::isinf(*rows) ? 0 : rows[1 + kept_];
}

void SteadyStep::assemble(const double* rows, const double* constants, double* out) const {
  if (out != rows) std::copy_n(rows, kept_ * length_, out);
  for (std::size_t row = 0; row < kept_; ++row) out[row * length_ + 1 + kept_] = constants[row];
}

bool SteadyStep::enter(const double* moving, const double* fixed, const Probe& probe) {
  std::vector<std::size_t> slots;
  for (std::size_t slot = 0; slot < is_seen_.size(); ++slot) {
    if (is_seen_[slot] != 0) slots.push_back(slot);
  }
  if (map_.empty() || slots != slots_ || !are_alike(moving, moving_.data()) ||
      (fixed != nullptr && !are_alike(fixed, fixed_.data()))) {
    if (!probe) return false;
    slots_ = std::move(slots);
    if (!learn(moving, fixed, probe)) map_.clear();
  }
  read_constants(moving, inputs_.data());
  return !map_.empty();
}

bool SteadyStep::learn(const double* moving, const double* fixed, const Probe& probe) {
  const std::size_t size = kept_ * length_, constants = fixed == nullptr ? kept_ : 2 * kept_;
  const std::size_t first_residual = kept_ + means_.size();
  const std::size_t height = first_residual + (fixed == nullptr ? kept_ + model_.slot_count() : 0);
  moving_.assign(moving, moving + size);
  fixed_.assign(fixed, fixed == nullptr ? fixed : fixed + size);
  summary_.resize(means_.empty() ? 0 : model_.summary_size());
  inputs_.assign(constants + slots_.size() + 1, 0);
  std::vector<double> columns(inputs_.size() * height), next(size),
      seen(model_.slot_count(), kBlank);
  for (std::size_t input = inputs_.size(); input-- > 0;) {
    check_interrupt();
    inputs_[input] = 1;
    assemble(moving_.data(), inputs_.data(), moving_.data());
    if (fixed != nullptr) assemble(fixed_.data(), &inputs_[kept_], fixed_.data());
    for (std::size_t at = 0; at < slots_.size(); ++at) seen[slots_[at]] = inputs_[constants + at];
    inputs_[input] = 0;
    double* const column = columns.data() + input * height;
    log_density_ = probe({moving_.data(), fixed_.data(), seen, next.data(),
                          means_.empty() ? nullptr : summary_.data(), column + first_residual,
                          input + 1 == inputs_.size()});
    if (!are_alike(next.data(), moving_.data())) return false;
    read_constants(next.data(), column);
    for (std::size_t at = 0; at < means_.size(); ++at) column[kept_ + at] = summary_[means_[at]];
  }
  // Most rows become pivots, and leave no residual.
  std::vector<bool> is_used(height);
  for (std::size_t at = 0; at < columns.size(); ++at) {
    if (at % height < first_residual || columns[at] != 0) is_used[at % height] = true;
  }
  map_.clear();
  for (std::size_t at = 0; at < columns.size(); ++at) {
    if (is_used[at % height]) map_.push_back(columns[at]);
  }
  outputs_.resize(map_.size() / inputs_.size());
  inputs_.back() = 1;
  return true;
}

std::optional<double> SteadyStep::apply(Seen seen, const double* fixed_constants, double* summary) {
  double* next = inputs_.data() + kept_;
  if (fixed_constants != nullptr) next = std::copy_n(fixed_constants, kept_, next);
  for (const std::size_t slot : slots_) *next++ = seen[slot];
  const std::size_t height = outputs_.size();
  double* __restrict const outputs = outputs_.data();
  std::copy_n(map_.end() - height, height, outputs);
  for (std::size_t input = 0; input + 1 < inputs_.size(); ++input) {
    const double value = inputs_[input];
    const double* const column = &map_[input * height];
    for (std::size_t at = 0; at < height; ++at) outputs[at] += value * column[at];
  }
  double square = 0;
  for (std::size_t at = 0; at < height; ++at)
    square += at < kept_ + means_.size() ? 0 * outputs[at] : outputs[at] * outputs[at];
  if (!std::isfinite(square)) return {};
  std::copy_n(outputs, kept_, inputs_.begin());
  std::ranges::copy(summary_, summary);
  for (std::size_t at = 0; at < means_.size(); ++at) summary[means_[at]] = outputs[kept_ + at];
  return log_density_ - square / 2;
}

}  // namespace bayesweave::temporal
