#include "bayesweave/factor/table.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "bayesweave/base/buffer.hpp"
#include "bayesweave/base/errors.hpp"
#include "distribution/matrix.hpp"
#include "distribution/special.hpp"
#include "factor/scopes.hpp"
#include "kernels/columns.hpp"
#include "kernels/elementwise.hpp"
#include "kernels/tiling.hpp"

namespace bayesweave {
namespace {

using kernels::Wide;

/// A table's values stay within this factor of one, so that a product of two is safe.
constexpr double kRange = 0x1p480;

double times_power_of_two(double value, double exponent) {
  return std::ldexp(value, static_cast<int>(std::clamp(exponent, -4000.0, 4000.0)));
}

}  // namespace

/// One pass over the product of some tables, each with some of its axes held at one state.
class Table::Contraction {
 public:
  /// `loop` has every axis that varies, and `kept` those of the result.
  Contraction(std::span<const Table* const> tables, const Scope& loop, Scope kept,
              std::size_t offset = 0)
      : tables_(tables), offset_(offset) {
    const std::size_t entries = count_cells(loop, 0);
    result_.scope_ = std::move(kept);
    terms_ = static_cast<double>(entries) / count_cells(result_.scope_, sizeof(double));
    const std::size_t axes =
        std::ranges::count_if(loop, [](const Axis& axis) { return axis.size > 1; });
    const auto sizes = kernels::allocate<std::uint32_t>(memory_, axes);
    const auto strides = kernels::allocate<std::size_t>(memory_, axes * (tables.size() + 1));
    std::size_t at = 0;
    for (const Axis& axis : loop) {
      if (axis.size == 1) continue;
      for (std::size_t i = 0; i <= tables.size(); ++i) {
        strides[i * axes + at] =
            stride_of(i < tables.size() ? tables[i]->scope_ : result_.scope_, axis.name);
      }
      sizes[at++] = axis.size;
    }
    tiling_ = kernels::plan_tiling(sizes, strides, tables.size() + 1, 0, memory_);
  }

  /// In doubles where the operands' bounds show that they suffice.
  Table run(Combine combine = Combine::Sum) && {
    // Every partial product must be in range too, in whatever order the kernel forms them.
    double least = 1, greatest = terms_;
    bool is_wide = false;
    result_.greatest_ = terms_;
    for (const Table* table : tables_) {
      result_.exponent_ += table->exponent_;
      result_.least_ *= table->least_;
      result_.greatest_ *= table->greatest_;
      least *= std::min(table->least_, 1.0);
      greatest *= std::max(table->greatest_, 1.0);
      is_wide |= !table->exponents_.empty();
    }
    result_.allocate(count_cells(result_.scope_, 0));
    if (is_wide || least < 0x1p-1000 || greatest > 0x1p1000) {
      run_wide(combine);
    } else {
      if (combine != Combine::Sum || !multiply_matrices()) {
        if (terms_ > 1) std::ranges::fill(result_.values_, 0);
        sweep(
            combine, [&](std::size_t i) { return tables_[i]->values_.data(); },
            result_.values_.data());
      }
      if (result_.least_ < 1 / kRange || result_.greatest_ > kRange) result_.settle();
    }
    return std::move(result_);
  }

 private:
  /// Runs a sum over two tables as a stack of matrix products, if those are large enough to pay for
  /// the reordering.
  bool multiply_matrices() {
    constexpr std::size_t kLeastSide = 16;
    if (tables_.size() != 2 || terms_ < kLeastSide || result_.size() < kLeastSide * kLeastSide)
      return false;
    Scope stacked, summed;
    std::array<Scope, 2> own;
    for (std::size_t side = 0; side < 2; ++side) {
      for (const Axis& axis : tables_[side]->scope_) {
        const bool is_kept = find_axis(result_.scope_, axis.name) >= 0;
        const bool is_shared = find_axis(tables_[1 - side]->scope_, axis.name) >= 0;
        if (!is_shared && !is_kept) return false;
        if (!is_shared) own[side].push_back(axis);
        if (is_shared && side == 0) (is_kept ? stacked : summed).push_back(axis);
      }
    }
    const std::size_t rows = count_cells(own[0], 0), columns = count_cells(own[1], 0);
    if (std::min(rows, columns) < kLeastSide) return false;

    const auto stack_of = [&](const Scope& first, const Scope& second) {
      Scope scope = stacked;
      extend_scope(scope, first);
      extend_scope(scope, second);
      return scope;
    };
    const Table left = tables_[0]->reorder(names_of(stack_of(own[0], summed)));
    const Table right = tables_[1]->reorder(names_of(stack_of(own[1], summed)));
    Table product;
    product.scope_ = stack_of(own[0], own[1]);
    product.allocate(result_.size());
    const std::size_t depth = count_cells(summed, 0);
    for (std::size_t at = 0; at * rows * columns < product.size(); ++at) {
      check_interrupt();
      std::ranges::copy(
          times_transpose(left.values_.subspan(at * rows * depth, rows * depth), rows,
                          right.values_.subspan(at * columns * depth, columns * depth), columns),
          &product.values_[at * rows * columns]);
    }
    product = product.reorder(names_of(result_.scope_));
    result_.memory_ = product.memory_;
    result_.values_ = product.values_;
    return true;
  }

  void run_wide(Combine combine) {
    std::vector<std::vector<Wide>> inputs;
    for (const Table* table : tables_) {
      auto& wide = inputs.emplace_back(count_cells(table->scope_, sizeof(Wide)));
      for (std::size_t i = 0; i < wide.size(); ++i) {
        const double exponent = table->exponents_.empty() ? 0 : table->exponents_[i];
        const double units = std::floor(exponent / 256);
        wide[i] =
            Wide::scaled(times_power_of_two(table->values_[i], exponent - 256 * units), units, 0);
      }
    }
    std::vector<Wide> output(count_cells(result_.scope_, 2 * sizeof(Wide)));
    sweep(combine, [&](std::size_t i) { return inputs[i].data(); }, output.data());
    for (const Wide& entry : output) {
      result_.values_[result_.exponents_.size()] = entry.mantissa;
      result_.exponents_.push_back(256 * entry.exponent);
    }
    result_.settle();
  }

  template <class Number, class Input>
  void sweep(Combine combine, const Input& input, Number* output) const {
    kernels::Sweep<Number> work;
    tiling_.start(work);
    for (std::size_t i = 0; i < tables_.size(); ++i) {
      work.views[work.inputs++] = {const_cast<Number*>(input(i)) + offset_, &tiling_.patterns[i]};
    }
    work.views[work.inputs] = {output, &tiling_.patterns.back()};
    work.outputs = 1;
    work.overwrites = terms_ == 1;
    const auto& loops = kernels::active<kernels::TableLoops<Number>>();
    kernels::run_sweep(combine == Combine::Sum ? loops.sum_product : loops.max_product, work);
  }

  std::span<const Table* const> tables_;
  std::size_t offset_;
  /// How many products go into each entry of the result.
  double terms_;
  std::array<std::byte, 1024> buffer_;
  std::pmr::monotonic_buffer_resource memory_{buffer_.data(), buffer_.size()};
  kernels::Tiling tiling_;
  Table result_;
};

Table::Table(Scope scope, std::span<const double> values) : scope_(std::move(scope)) {
  check_scope(scope_);
  if (values.size() != count_cells(scope_, 0)) {
    throw ModelError(concat("a table over ", describe_scope(scope_), " needs ",
                            count_cells(scope_, 0), " entries, not ", values.size()));
  }
  allocate(values.size());
  std::ranges::copy(values, values_.begin());
  const std::size_t bad = kernels::active<kernels::Elementwise>().find_outside(
      values_.data(), size(), 0, std::numeric_limits<double>::max());
  if (bad < size()) {
    throw ModelError(concat("the table over ", describe_scope(scope_), " has the entry ",
                            values_[bad], ", but each must be finite and zero or more"));
  }
  settle();
}

void Table::allocate(std::size_t size) {
  memory_ = allocate_bytes(size * sizeof(double));
  values_ = {reinterpret_cast<double*>(memory_.get()), size};
}

Table Table::unshared() const {
  Table copy = *this;
  copy.allocate(size());
  std::ranges::copy(values_, copy.values_.begin());
  return copy;
}

Table Table::from_logs(Scope scope, std::span<const double> logs) {
  std::vector<double> values(logs.size()), exponents(logs.size());
  for (std::size_t i = 0; i < logs.size(); ++i) {
    const bool is_extreme = std::isfinite(logs[i]) && std::abs(logs[i]) > 300;
    const double rest = is_extreme ? std::remainder(logs[i], std::numbers::ln2) : logs[i];
    if (is_extreme) exponents[i] = std::round((logs[i] - rest) / std::numbers::ln2);
    values[i] = std::exp(rest);
  }
  Table table(std::move(scope), values);
  table.exponents_ = std::move(exponents);
  table.settle();
  return table;
}

/// Finds the true bounds, and brings the values back within range: by one scale if that will do.
void Table::settle() {
  if (exponents_.empty()) {
    least_ = kernels::active<kernels::Columns>().least_positive(values_.data(), size());
    greatest_ = kernels::active<kernels::Columns>().largest(values_.data(), size());
    if (greatest_ == 0) least_ = greatest_ = 1;
    if (least_ >= 1 / kRange && greatest_ <= kRange) return;
    exponents_.resize(size());
  }
  double lowest = kInfinity, highest = -kInfinity;
  for (std::size_t i = 0; i < size(); ++i) {
    int exponent = 0;
    values_[i] = std::frexp(values_[i], &exponent);
    exponents_[i] = values_[i] > 0 ? exponents_[i] + exponent : 0;
    if (values_[i] == 0) continue;
    lowest = std::min(lowest, exponents_[i]);
    highest = std::max(highest, exponents_[i]);
  }
  least_ = 0.5, greatest_ = 1;
  if (highest - lowest > 900) return;
  const double middle = lowest <= highest ? std::floor(lowest / 2 + highest / 2) : 0;
  for (std::size_t i = 0; i < size(); ++i)
    values_[i] = times_power_of_two(values_[i], exponents_[i] - middle);
  exponent_ += middle;
  exponents_ = std::vector<double>();
  settle();
}

void Table::check_size(std::size_t size) const {
  if (size != values_.size())
    throw ModelError(concat("the table has ", values_.size(), " entries, not ", size));
}

void Table::values(std::span<double> out) const {
  check_size(out.size());
  std::ranges::copy(values_, out.begin());
  if (exponent_ == 0 && exponents_.empty()) return;
  for (std::size_t i = 0; i < size(); ++i) {
    out[i] = times_power_of_two(out[i], exponent_ + (exponents_.empty() ? 0 : exponents_[i]));
  }
}

std::vector<double> Table::values() const {
  std::vector<double> out(size());
  values(out);
  return out;
}

void Table::log_values(std::span<double> out) const {
  check_size(out.size());
  kernels::active<kernels::Elementwise>().log(values_.data(), size(), out.data());
  if (exponent_ == 0 && exponents_.empty()) return;
  for (std::size_t i = 0; i < size(); ++i) {
    out[i] += (exponent_ + (exponents_.empty() ? 0 : exponents_[i])) * std::numbers::ln2;
  }
}

std::vector<double> Table::log_values() const {
  std::vector<double> out(size());
  log_values(out);
  return out;
}

double Table::log_mass() const {
  return Contraction(std::array{this}, scope_, {}).run().log_values()[0];
}

Table Table::normalized() const {
  Table result = unshared();
  double sum = 0;
  if (exponents_.empty()) {
    kernels::active<kernels::TableLoops<double>>().normalize(size(), result.values_.data(), &sum);
    result.exponent_ = 0;
  } else {
    const Table total = Contraction(std::array{this}, scope_, {}).run();
    sum = total.values_[0];
    for (double& value : result.values_) value /= sum;
    result.exponent_ -= total.exponent_;
  }
  if (sum == 0) {
    throw ImpossibleEvidence(
        concat("the table over ", describe_scope(scope_), " is zero throughout"));
  }
  result.least_ /= sum;
  result.greatest_ = 1;
  if (!exponents_.empty() || result.least_ < 1 / kRange) result.settle();
  return result;
}

Table Table::contract(std::span<const Table* const> tables, const Names& names, Combine combine) {
  if (tables.empty()) return Table({}, std::array{1.0}).marginalize(names);
  if (tables.size() > kernels::kMostOperands) {
    Table product = contract(tables.first(2));
    for (const Table* table : tables.subspan(2, tables.size() - 3)) {
      check_interrupt();
      product = product * *table;
    }
    return contract(std::array<const Table*, 2>{&product, tables.back()}, names, combine);
  }
  Scope joined;
  if (tables.size() > 1) {
    joined.reserve(tables[0]->scope_.size() + tables[1]->scope_.size());
    for (const Table* table : tables) extend_scope(joined, table->scope_);
  }
  const Scope& loop = tables.size() > 1 ? joined : tables[0]->scope_;
  return Contraction(tables, loop, without_axes(loop, names)).run(combine);
}

Table Table::marginalize(const Names& names, Combine combine) const {
  return contract(std::array{this}, names, combine);
}

Table Table::operator*(const Table& other) const { return contract(std::array{this, &other}); }

Table Table::operator/(const Table& other) const {
  Table reciprocal = other.unshared();
  for (double& value : reciprocal.values_) value = value > 0 ? 1 / value : 0;
  for (double& exponent : reciprocal.exponents_) exponent = -exponent;
  reciprocal.exponent_ = -other.exponent_;
  reciprocal.settle();
  if (std::ranges::count(other.values_, 0.0) > 0) {
    std::vector<double> is_zero(other.size());
    std::ranges::transform(other.values_, is_zero.begin(), [](double value) { return value == 0; });
    if ((*this * Table(other.scope_, is_zero)).log_mass() > -kInfinity) {
      throw ModelError(concat("the table over ", describe_scope(other.scope_),
                              " is zero where the one that it divides is not"));
    }
  }
  return *this * reciprocal;
}

Table Table::reduce(const Assignment& assignment) const {
  const Scope kept = without_axes(scope_, names_of(assignment));
  return Contraction(std::array{this}, kept, kept, assigned_cell(scope_, assignment)).run();
}

Table Table::reorder(const Names& names) const {
  const std::vector<int> positions = require_all_axes(scope_, names);
  if (std::ranges::is_sorted(positions)) return *this;
  const Scope order = pick_axes(scope_, positions);
  return Contraction(std::array{this}, order, order).run();
}

}  // namespace bayesweave
