#include "bayesweave/model/samples.hpp"

#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"
#include "base/text.hpp"
#include "bayesweave/base/buffer.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/base/runtime.hpp"
#include "kernels/columns.hpp"

namespace bayesweave {

Samples::Samples(Network network, std::size_t size, bool weighted)
    : network_(std::move(network)), size_(size), stride_(round_up(size, 64)), weighted_(weighted) {
  std::size_t per_draw = 0;
  for (NodeId node = 0; node < network_.size(); ++node) {
    offsets_.push_back(per_draw * stride_);
    const Variable& variable = network_.variable(node);
    per_draw += variable.is_discrete() ? code_bytes(node) : variable.width() * sizeof(double);
  }
  offsets_.push_back(per_draw * stride_);
  if (weighted) per_draw += sizeof(double);
  require_room(static_cast<double>(per_draw) * size, "the draws",
               "make them in several calls, or use query, which keeps none");
  memory_ = allocate_bytes(per_draw * stride_);
}

// The widths that pandas takes for categorical codes without copying.
int Samples::code_bytes(NodeId node) const {
  return network_.variable(node).state_count() < 127 ? 1 : 2;
}

int Samples::code(NodeId node, std::size_t draw) const {
  if (code_bytes(node) == 1) return std::to_integer<int>(column(node)[draw]);
  return reinterpret_cast<const StateCode*>(column(node))[draw];
}

std::span<const double> Samples::values(NodeId node, int component) const {
  return {reinterpret_cast<const double*>(column(node)) + component * stride_, size_};
}

std::span<const double> Samples::log_weights() const {
  return {reinterpret_cast<const double*>(column(network_.size())), weighted_ ? size_ : 0};
}

std::span<double> Samples::mutable_log_weights() {
  return {reinterpret_cast<double*>(memory_.get() + offsets_.back()), weighted_ ? size_ : 0};
}

double Samples::ess() const {
  if (!weighted_) return size_;
  const auto& columns = kernels::active<kernels::Columns>();
  const double largest = columns.largest(log_weights().data(), size_);
  if (std::isinf(largest)) return 0;
  constexpr std::size_t kStrip = 1024;
  double weights[kStrip];
  kernels::WeightSums total{};
  for (std::size_t at = 0; at < size_; at += kStrip) {
    const auto sums =
        columns.to_weights(&log_weights()[at], largest, std::min(kStrip, size_ - at), weights);
    total.weight += sums.weight;
    total.square += sums.square;
  }
  return total.weight * total.weight / total.square;
}

void Samples::put_codes(NodeId node, std::size_t first, std::span<const StateCode> codes) {
  std::byte* const start = memory_.get() + offsets_[node];
  if (code_bytes(node) == 1) {
    kernels::active<kernels::Columns>().narrow(codes.data(), codes.size(),
                                               reinterpret_cast<std::int8_t*>(start) + first);
  } else {
    std::ranges::copy(codes, reinterpret_cast<StateCode*>(start) + first);
  }
}

void Samples::put_values(NodeId node, int component, std::size_t first,
                         std::span<const double> values) {
  std::ranges::copy(values, reinterpret_cast<double*>(memory_.get() + offsets_[node]) +
                                component * stride_ + first);
}

Samples Samples::take(std::span<const std::size_t> draws) const {
  Samples taken(network_, draws.size(), false);
  for (NodeId node = 0; node < network_.size(); ++node) {
    const auto copy = [&]<class Value>(Value, int part) {
      const Value* from = reinterpret_cast<const Value*>(column(node)) + part * stride_;
      Value* to = reinterpret_cast<Value*>(taken.memory_.get() + taken.offsets_[node]) +
                  part * taken.stride_;
      for (const std::size_t draw : draws) *to++ = from[draw];
    };
    const Variable& variable = network_.variable(node);
    if (!variable.is_discrete()) {
      for (int part = 0; part < variable.width(); ++part) copy(double{}, part);
    } else if (code_bytes(node) == 1) {
      copy(std::int8_t{}, 0);
    } else {
      copy(StateCode{}, 0);
    }
  }
  return taken;
}

}  // namespace bayesweave
