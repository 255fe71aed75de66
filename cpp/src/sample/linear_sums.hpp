#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "kernels/columns.hpp"
#include "sample/block.hpp"

namespace bayesweave {

/// A number for each configuration of a node's discrete parents; only one if they are all equal.
class Coefficient {
 public:
  template <class ValueAt>
  Coefficient(std::size_t configurations, const ValueAt& value_at) : values_(configurations) {
    for (std::size_t at = 0; at < configurations; ++at) values_[at] = value_at(at);
    if (std::ranges::count(values_, values_[0]) == std::ssize(values_)) values_ = {values_[0]};
  }

  kernels::Parameter at(const std::uint32_t* rows) const {
    return {values_.data(), values_.size() > 1 ? rows : nullptr};
  }

 private:
  std::vector<double> values_;
};

/// Adds weighted sums of some columns to components of a node. Zero weights cost little.
class LinearSums {
 public:
  /// Takes a configuration, a component and an input.
  using Weight = std::function<double(std::size_t, int, int)>;

  LinearSums(std::size_t configurations, std::span<const int> components, int inputs,
             const Weight& weight);

  /// `column(input)` finds an input, and `rows` holds each lane's configuration.
  template <class Column>
  void add(Block& block, NodeId node, const std::uint32_t* rows, const Column& column) const {
    const auto& kernel = kernels::active<kernels::Columns>();
    for (const Group& group : groups_) {
      double* out[kernels::kProductRows];
      for (std::size_t row = 0; row < group.rows; ++row)
        out[row] = block.values(node, group.components[row]);
      const std::size_t terms = group.inputs.size();
      for (std::size_t first = 0; first < terms; first += kernels::kProductTerms) {
        const std::size_t count = std::min(kernels::kProductTerms, terms - first);
        const double* x[kernels::kProductTerms];
        for (std::size_t at = 0; at < count; ++at) x[at] = column(group.inputs[first + at]);
        kernel.add_products({group.rows, count, &group.weights[first], terms, x, out}, 0,
                            block.size);
      }
    }
    for (const Varying& term : varying_) {
      kernel.add_product(term.weight.at(rows), column(term.input), block.size,
                         block.values(node, term.component));
    }
  }

 private:
  /// The weights of a few components that are the same in every configuration.
  struct Group {
    std::size_t rows;
    int components[kernels::kProductRows];
    std::vector<int> inputs;
    std::vector<double> weights;  // rows by inputs
  };

  struct Varying {
    int component;
    int input;
    Coefficient weight;
  };

  std::vector<Group> groups_;
  std::vector<Varying> varying_;
};

}  // namespace bayesweave
