#pragma once

#include <map>

#include "bayesweave/base/label.hpp"

namespace bayesweave {

/// find_state for many values, in time that does not multiply their count by that of the states.
/// The states and the name must outlive it.
class StateFinder {
 public:
  StateFinder(std::span<const Label> states, const std::string& variable);

  int operator()(const Label& value) const;

 private:
  std::span<const Label> states_;
  const std::string* variable_;
  /// Both are empty if the states are few. A spelling that several states share has -1.
  std::map<Label, int> by_label_;
  std::map<Label, int> by_spelling_;
};

}  // namespace bayesweave
