#include "factor/scopes.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "bayesweave/base/runtime.hpp"
#include "bayesweave/distribution/distribution.hpp"
#include "distribution/parameters.hpp"

namespace bayesweave {

int Axis::state(const Label& value) const {
  if (variable) return variable->state(value);
  const auto* position = std::get_if<std::int64_t>(&value);
  if (!position || *position < 0 || *position >= size) {
    throw EvidenceError(concat("'", name, "' has no labels, so its state is an integer from 0 to ",
                               size - 1, ", not ", describe(value)));
  }
  return static_cast<int>(*position);
}

Axis axis_of(const std::shared_ptr<const Variable>& variable) {
  if (variable->is_discrete()) return {variable->name, variable->state_count(), variable};
  return {variable->name, variable->width()};
}

std::string describe_scope(const Scope& scope) {
  const Names names = names_of(scope);
  return names.empty() ? "no variable" : describe(std::vector<Label>(names.begin(), names.end()));
}

void check_scope(const Scope& scope) {
  for (const Axis& axis : scope) {
    if (&scope[find_axis(scope, axis.name)] != &axis) {
      throw ModelError(concat("'", axis.name, "' is listed twice"));
    }
    if (axis.size < 1) throw ModelError(concat("'", axis.name, "' has the size ", axis.size));
    if (!axis.variable) continue;
    naming_node(axis.name, [&] { check_states(axis.variable->states); });
    if (axis.variable->state_count() != axis.size) {
      throw ModelError(concat("'", axis.name, "' has ", axis.size, " states, but ",
                              axis.variable->state_count(), " labels"));
    }
  }
}

std::size_t count_cells(const Scope& scope, std::size_t bytes) {
  double count = 1;
  for (const Axis& axis : scope) count *= axis.size;
  if (count > kMaxTableSize) {
    throw TooLarge(concat("a factor over ", describe_scope(scope), " would have ", count,
                          " entries; the most is ", kMaxTableSize));
  }
  if (count > 1e5)
    require_room(count * bytes, concat("a factor over ", describe_scope(scope)).c_str());
  return static_cast<std::size_t>(count);
}

int find_axis(const Scope& scope, const std::string& name) {
  const auto found = std::ranges::find(scope, name, &Axis::name);
  return found == scope.end() ? -1 : static_cast<int>(found - scope.begin());
}

int require_axis(const Scope& scope, const std::string& name) {
  const int position = find_axis(scope, name);
  if (position < 0) {
    throw EvidenceError(
        concat("'", name, "' is not in the factor, which has ", describe_scope(scope)));
  }
  return position;
}

std::vector<int> require_axes(const Scope& scope, const Names& names) {
  std::vector<int> positions;
  positions.reserve(names.size());
  for (const std::string& name : names) {
    const int position = require_axis(scope, name);
    if (std::ranges::count(positions, position) > 0) {
      throw EvidenceError(concat("'", name, "' is listed twice"));
    }
    positions.push_back(position);
  }
  return positions;
}

std::vector<int> require_all_axes(const Scope& scope, const Names& names) {
  auto positions = require_axes(scope, names);
  if (positions.size() < scope.size()) {
    throw EvidenceError(concat("an order must list all of ", describe_scope(scope)));
  }
  return positions;
}

Names names_of(const Scope& scope) {
  Names names;
  for (const Axis& axis : scope) names.push_back(axis.name);
  return names;
}

Names names_of(const Assignment& assignment) {
  Names names;
  for (const auto& entry : assignment) names.push_back(entry.first);
  return names;
}

Scope pick_axes(const Scope& scope, const std::vector<int>& positions) {
  Scope picked;
  picked.reserve(positions.size());
  for (const int position : positions) picked.push_back(scope[position]);
  return picked;
}

Scope without_axes(const Scope& scope, const Names& names) {
  const auto gone = require_axes(scope, names);
  Scope kept;
  kept.reserve(scope.size() - gone.size());
  for (int position = 0; position < std::ssize(scope); ++position) {
    if (std::ranges::count(gone, position) == 0) kept.push_back(scope[position]);
  }
  return kept;
}

void extend_scope(Scope& scope, const Scope& more) {
  for (const Axis& axis : more) {
    const int position = find_axis(scope, axis.name);
    if (position < 0) {
      scope.push_back(axis);
      continue;
    }
    Axis& known = scope[position];
    if (known.size != axis.size) {
      throw ModelError(concat("'", axis.name, "' has the size ", known.size, " in one factor and ",
                              axis.size, " in another"));
    }
    if (!axis.variable || known.variable == axis.variable) continue;
    if (known.variable && known.variable->states != axis.variable->states) {
      throw ModelError(concat("'", axis.name, "' has the states ", describe(known.variable->states),
                              " in one factor and ", describe(axis.variable->states),
                              " in another"));
    }
    known.variable = axis.variable;
  }
}

std::size_t stride_of(const Scope& scope, const std::string& name) {
  std::size_t stride = 1;
  for (auto axis = scope.rbegin(); axis != scope.rend(); stride *= axis++->size) {
    if (axis->name == name) return stride;
  }
  return 0;
}

std::size_t assigned_cell(const Scope& scope, const Assignment& assignment) {
  std::size_t cell = 0;
  for (const auto& [name, value] : assignment) {
    const Axis& axis = scope[require_axis(scope, name)];
    const auto* label = std::get_if<Label>(&value);
    if (!label) throw EvidenceError(concat("'", name, "' takes one state, not a vector"));
    cell += axis.state(*label) * stride_of(scope, name);
  }
  return cell;
}

std::vector<std::size_t> project_cells(const Scope& whole, const Scope& part) {
  std::vector<std::size_t> cells{0};
  for (auto axis = whole.rbegin(); axis != whole.rend(); ++axis) {
    const std::size_t stride = stride_of(part, axis->name);
    const std::size_t filled = cells.size();
    cells.resize(filled * axis->size);
    for (std::size_t at = filled; at < cells.size(); ++at) cells[at] = cells[at - filled] + stride;
  }
  return cells;
}

}  // namespace bayesweave
