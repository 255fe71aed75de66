#include "sample/block.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/numbers.hpp"
#include "kernels/columns.hpp"

namespace bayesweave {

Selectors::Selectors(const Network& network, std::vector<NodeId> parents)
    : nodes(std::move(parents)), strides(nodes.size()) {
  std::uint32_t stride = 1;
  for (std::size_t at = nodes.size(); at-- > 0;) {
    strides[at] = stride;
    stride *= network.variable(nodes[at]).state_count();
  }
}

// An odd multiple of the padding keeps columns from sharing cache sets.
Block::Block(const Network& network, std::span<const NodeId> nodes, std::size_t capacity)
    : network_(network),
      stride_((divide_up(capacity, kernels::kPadding) | 1) * kernels::kPadding),
      columns_(network.size()),
      rows_(stride_) {
  std::size_t bytes = stride_ * sizeof(double);
  for (const NodeId node : nodes) bytes += bytes_of(node);
  memory_ = Buffer<std::byte>(bytes);
  std::memset(memory_.data(), 0, bytes);
  log_weights_ = reinterpret_cast<double*>(memory_.data());
  std::byte* next = memory_.data() + stride_ * sizeof(double);
  for (const NodeId node : nodes) columns_[node] = std::exchange(next, next + bytes_of(node));
}

std::size_t Block::bytes_of(NodeId node) const {
  const Variable& variable = network_.variable(node);
  return stride_ * (variable.is_discrete() ? sizeof(StateCode) : variable.width() * sizeof(double));
}

void Block::reset(std::size_t lanes) {
  size = lanes;
  std::fill_n(log_weights_, lanes, 0.0);
  point_masses_.clear();
}

kernels::RowIndex Block::row_index(const Selectors& selectors) {
  selected_.clear();
  for (const NodeId node : selectors.nodes) selected_.push_back(codes(node));
  return {selected_.size(), selected_.data(), selectors.strides.data()};
}

const std::uint32_t* Block::rows(const Selectors& selectors) {
  if (selectors.nodes.empty()) return nullptr;
  kernels::active<kernels::Columns>().find_rows(row_index(selectors), size, rows_.data());
  return rows_.data();
}

double* Block::scratch(std::size_t columns) {
  if (scratch_.size() < columns * stride_) scratch_ = Buffer<double>(columns * stride_);
  return scratch_.data();
}

void Block::find_live(std::vector<std::uint32_t>& lanes) const {
  lanes.resize(size);
  std::size_t count = 0;
  for (std::uint32_t lane = 0; lane < size; ++lane) {
    lanes[count] = lane;
    count += log_weights_[lane] > kDead;
  }
  lanes.resize(count);
}

void Block::gather(NodeId node, const std::byte* source, Lanes lanes, std::size_t start) {
  const auto copy = [lanes](const auto* from, auto* to) {
    for (const std::uint32_t lane : lanes) *to++ = from[lane];
  };
  const Variable& variable = network_.variable(node);
  if (variable.is_discrete())
    return copy(reinterpret_cast<const StateCode*>(source), codes(node) + start);
  for (int part = 0; part < variable.width(); ++part) {
    copy(reinterpret_cast<const double*>(source) + part * stride_, values(node, part) + start);
  }
}

void Block::append(Block& source, std::span<const NodeId> nodes, Lanes lanes) {
  for (const NodeId node : nodes) gather(node, source.columns_[node], lanes, size);
  std::fill_n(log_weights_ + size, lanes.size(), 0.0);
  size += lanes.size();
}

// Points the columns at gathered copies for a while.
void Block::on_lanes(Lanes lanes, std::span<const NodeId> parents, NodeId node,
                     const std::function<void()>& work) {
  if (lanes.empty()) return;
  if (lanes.size() == size) return work();
  std::size_t bytes = bytes_of(node);
  for (const NodeId parent : parents) bytes += bytes_of(parent);
  Buffer<std::byte> copies(bytes);
  std::byte* next = copies.data();
  std::vector<std::byte*> originals;
  const auto redirect = [&](NodeId moved) {
    originals.push_back(std::exchange(columns_[moved], next));
    if (network_.variable(moved).is_discrete()) {
      std::fill(codes(moved) + lanes.size(), codes(moved) + stride_, 0);
    }
    gather(moved, originals.back(), lanes, 0);
  };
  for (const NodeId parent : parents) {
    redirect(parent);
    next += bytes_of(parent);
  }
  redirect(node);
  std::vector<double> weights(lanes.size());
  double* const all_weights = std::exchange(log_weights_, weights.data());
  std::vector<int> masses = std::exchange(point_masses_, {});
  const std::size_t all = std::exchange(size, lanes.size());

  const auto point_back = [&] {
    size = all;
    std::swap(masses, point_masses_);
    log_weights_ = all_weights;
    columns_[node] = originals.back();
    for (std::size_t at = 0; at < parents.size(); ++at) columns_[parents[at]] = originals[at];
  };
  try {
    work();
  } catch (...) {
    point_back();
    throw;
  }
  point_back();

  const auto scatter = [lanes](const auto* from, auto* to) {
    for (const std::uint32_t lane : lanes) to[lane] = *from++;
  };
  const Variable& variable = network_.variable(node);
  if (variable.is_discrete()) {
    scatter(reinterpret_cast<const StateCode*>(next), codes(node));
  } else {
    for (int part = 0; part < variable.width(); ++part) {
      scatter(reinterpret_cast<const double*>(next) + part * stride_, values(node, part));
    }
  }
  for (std::size_t at = 0; at < lanes.size(); ++at) log_weights_[lanes[at]] += weights[at];
  for (std::size_t at = 0; at < masses.size(); ++at) {
    for (int count = 0; count < masses[at]; ++count) add_point_mass(lanes[at]);
  }
}

void Block::load(NodeId node, const Samples& samples, std::size_t start) {
  const Variable& variable = network_.variable(node);
  if (!variable.is_discrete()) {
    for (int part = 0; part < variable.width(); ++part)
      std::copy_n(&samples.values(node, part)[start], size, values(node, part));
  } else if (samples.code_bytes(node) == 1) {
    std::copy_n(reinterpret_cast<const std::uint8_t*>(samples.column(node)) + start, size,
                codes(node));
  } else {
    std::copy_n(reinterpret_cast<const StateCode*>(samples.column(node)) + start, size,
                codes(node));
  }
}

void Block::store(std::span<const NodeId> nodes, Samples& samples) {
  for (const NodeId node : nodes) {
    const Variable& variable = network_.variable(node);
    if (variable.is_discrete()) samples.put_codes(node, first, {codes(node), size});
    for (int part = 0; !variable.is_discrete() && part < variable.width(); ++part) {
      samples.put_values(node, part, first, {values(node, part), size});
    }
  }
}

void Block::add_point_mass(std::size_t lane) {
  point_masses_.resize(size);
  ++point_masses_[lane];
}

int Block::keep_most_point_masses() {
  int most = 0;
  for (std::size_t lane = 0; lane < point_masses_.size(); ++lane) {
    if (log_weights_[lane] > kDead) most = std::max(most, point_masses_[lane]);
  }
  for (std::size_t lane = 0; lane < point_masses_.size(); ++lane) {
    if (point_masses_[lane] < most) log_weights_[lane] = kDead;
  }
  return most;
}

}  // namespace bayesweave
