#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "bayesweave/factor/scope.hpp"

namespace bayesweave {

enum class Combine { Sum, Maximum };

/// A non-negative function of discrete variables, row-major. Its scale is kept apart, entry by
/// entry if need be, so no product underflows or overflows.
///
/// In every factor, a product has the left side's variables and then the right side's others. A
/// name that a factor lacks throws EvidenceError, and a mismatch of sizes or labels ModelError.
class Table {
 public:
  Table(Scope scope, std::span<const double> values);
  Table(Scope scope, const std::vector<double>& values)
      : Table(std::move(scope), std::span(values)) {}
  static Table from_logs(Scope scope, std::span<const double> logs);

  const Scope& scope() const { return scope_; }
  std::size_t size() const { return values_.size(); }
  /// An entry beyond the range of a double comes out as zero or infinity; its log is still right.
  void values(std::span<double> out) const;
  std::vector<double> values() const;
  void log_values(std::span<double> out) const;
  std::vector<double> log_values() const;

  /// The log of the sum of the entries.
  double log_mass() const;
  /// Throws ImpossibleEvidence if every entry is zero.
  Table normalized() const;

  Table marginalize(const Names& names, Combine combine = Combine::Sum) const;
  Table reduce(const Assignment& assignment) const;
  /// `names` lists every variable.
  Table reorder(const Names& names) const;

  /// The product of the tables with `names` summed or maximised out, without storing the product.
  static Table contract(std::span<const Table* const> tables, const Names& names = {},
                        Combine combine = Combine::Sum);
  /// 0 / 0 is 0. Throws ModelError if anything else is divided by zero.
  Table operator/(const Table& other) const;
  Table operator*(const Table& other) const;

 private:
  class Contraction;
  Table() = default;
  void allocate(std::size_t size);
  Table unshared() const;
  void check_size(std::size_t size) const;
  void settle();

  Scope scope_;
  /// An entry is values_[i] * 2^exponents_[i] * 2^exponent_. `exponents_` is empty unless the
  /// entries lie too far apart for one scale.
  std::span<double> values_;
  /// Holds `values_`. Copies share it, so only a table that is being made may write.
  std::shared_ptr<std::byte> memory_;
  std::vector<double> exponents_;
  double exponent_ = 0;
  /// Bounds on the positive `values_`.
  double least_ = 1;
  double greatest_ = 1;
};

}  // namespace bayesweave
