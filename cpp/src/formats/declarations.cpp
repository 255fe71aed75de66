#include "bayesweave/formats/declarations.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_set>

#include "base/parallel.hpp"
#include "base/read_number.hpp"
#include "base/text.hpp"
#include "formats/characters.hpp"

namespace bayesweave {
namespace {

/// In Python a table is an array with an axis for each.
constexpr int kMaxDiscreteParents = 31;

using Entry = Declarations::Entry;

template <class... Parts>
FormatError about(std::string_view name, int line, const Parts&... parts) {
  return {line, concat("'", name, "' ", parts...)};
}

FormatError cycle_error(std::span<const std::pair<Entry*, std::size_t>> path, const Entry* start) {
  std::string cycle = start->name;
  for (int shown = 0; path.back().first != start; path = path.first(path.size() - 1), ++shown) {
    if (shown <= 10) cycle += " -> " + (shown < 10 ? path.back().first->name : "...");
  }
  return {start->family_line, concat("the arcs form a cycle: ", cycle, " -> ", start->name)};
}

}  // namespace

void Declarations::declare(std::string name, std::optional<std::vector<std::string>> states,
                           int line) {
  if (name.empty()) throw FormatError(line, "a variable has no name");
  if (const Entry* first = find(name))
    throw about(name, line, "is declared twice, first on line ", first->line);
  if (states && states->empty()) throw about(name, line, "has no states");
  if (states && states->size() > kMaxStates)
    throw about(name, line, "has more than the limit of ", kMaxStates, " states");
  Entry& entry = entries_.emplace_back();
  entry.name = std::move(name);
  entry.line = line;
  if (states) entry.states = std::move(*states);
  named_.emplace(entry.name, &entry);
  for (const std::string& state : entry.states) {
    if (state.empty()) throw about(entry.name, line, "has a state with no name");
    if (!entry.positions.emplace(state, entry.positions.size()).second)
      throw about(entry.name, line, "has the state ", excerpt(state), " twice");
  }
}

Entry* Declarations::find(std::string_view name) const {
  const auto found = named_.find(name);
  return found == named_.end() ? nullptr : found->second;
}

Entry& Declarations::set_parents(std::string_view name, std::span<const std::string> parents,
                                 int line) {
  const auto declared = [&](std::string_view member) -> Entry& {
    if (Entry* entry = find(member)) return *entry;
    throw FormatError(line, excerpt(member) + " is not declared");
  };
  Entry& entry = declared(name);
  if (entry.family_line != 0)
    throw about(name, line, "has two distributions, the first on line ", entry.family_line);
  entry.family_line = line;
  std::unordered_set<const Entry*> seen;
  for (const std::string& member : parents) {
    Entry& parent = declared(member);
    if (parent.states.empty() && !entry.states.empty()) {
      throw FormatError(line,
                        concat("discrete '", name, "' has the continuous parent '", member, "'"));
    }
    if (!seen.insert(&parent).second)
      throw about(name, line, "has the parent '", member, "' twice");
    entry.parents.push_back(&parent);
  }
  return entry;
}

std::size_t Declarations::count_rows(const Entry& entry) {
  double rows = 1;
  int axes = 0;
  for (const Entry* parent : entry.parents) {
    if (parent->states.empty()) continue;
    rows *= parent->states.size();
    if (++axes > kMaxDiscreteParents) {
      throw about(entry.name, entry.family_line, "has more than the limit of ", kMaxDiscreteParents,
                  " discrete parents");
    }
  }
  table_entries_ += rows * std::max<double>(entry.states.size(), 1);
  if (table_entries_ > kMaxEntries) {
    throw FormatError(entry.family_line, concat("with '", entry.name, "', the tables pass the ",
                                                "limit of ", kMaxEntries, " entries"));
  }
  return static_cast<std::size_t>(rows);
}

void Declarations::set_table(Entry& entry, std::vector<double> table,
                             const std::function<int(std::size_t)>& line_of, double tolerance) {
  const std::size_t width = entry.states.size();
  for (std::size_t at = 0; width > 0 && at < table.size() / width; ++at) {
    const auto row = std::span(table).subspan(at * width, width);
    const double sum = std::accumulate(row.begin(), row.end(), 0.0);
    const bool is_negative = std::ranges::min(row) < 0;
    if (is_negative || !(sum > 0 && std::isfinite(sum) && std::abs(sum - 1) <= tolerance + 1e-9)) {
      throw FormatError(line_of(at),
                        concat("the probabilities of ", describe_row(entry, at),
                               is_negative ? " include a negative one" : concat(" sum to ", sum)));
    }
    // A nearer row is left to the network, which keeps the bits of one that is right.
    if (std::abs(sum - 1) < 1e-7) continue;
    for (double& probability : row) probability /= sum;
  }
  entry.table = std::move(table);
}

std::string Declarations::describe_row(const Entry& entry, std::size_t row) {
  std::string given;
  for (auto parent = entry.parents.rbegin(); parent != entry.parents.rend(); ++parent) {
    const auto& states = (*parent)->states;
    given = concat((*parent)->name, " = ", states[row % states.size()], given.empty() ? "" : ", ",
                   given);
    row /= states.size();
  }
  return concat("'", entry.name, given.empty() ? "'" : "' given ", given);
}

std::vector<Entry*> Declarations::parents_first() {
  std::vector<Entry*> order;
  std::unordered_map<const Entry*, bool> is_done;
  std::vector<std::pair<Entry*, std::size_t>> path;  // with how many parents have been visited
  const auto visit = [&](Entry* entry) {
    const auto [mark, is_new] = is_done.try_emplace(entry, false);
    if (is_new) path.emplace_back(entry, 0);
    if (!is_new && !mark->second) throw cycle_error(path, entry);
  };
  for (Entry& start : entries_) {
    if (start.family_line == 0) throw about(start.name, start.line, "has no distribution");
    visit(&start);
    while (!path.empty()) {
      auto& [entry, visited] = path.back();
      if (visited < entry->parents.size()) {
        visit(entry->parents[visited++]);
        continue;
      }
      is_done[entry] = true;
      order.push_back(entry);
      path.pop_back();
    }
  }
  return order;
}

Network Declarations::to_network(const Definition& definition) {
  if (entries_.empty()) throw FormatError(1, "the file declares no variables");
  Network network;
  for (Entry* entry : parents_first()) {
    std::vector<Handle> given;
    given.reserve(entry->parents.size());
    for (const Entry* parent : entry->parents) given.push_back(network[parent->name]);
    try {
      network.add(entry->name, entry->table.empty()
                                   ? definition(entry->name, network)
                                   : categorical({entry->states.begin(), entry->states.end()},
                                                 std::move(entry->table), std::move(given)));
    } catch (const ModelError& error) {
      throw FormatError(entry->family_line, error.what());
    }
    check_interrupt();
  }
  return network;
}

std::optional<std::string> parse_numbers(std::string_view text, std::span<double> numbers,
                                         std::string_view name) {
  const auto fault = [&](const auto& found) {
    return concat("expected ", numbers.size(), " numbers for '", name, "', found ", found);
  };
  const char* const end = text.data() + text.size();
  std::size_t count = 0;
  for (const char* at = text.data(); (at = std::find_if_not(at, end, is_gap)) != end; ++count) {
    double value = 0;
    const bool has_plus = *at == '+' && (at + 1 == end || at[1] != '-');
    const auto [stop, error] = read_number(at + has_plus, end, value);
    if (error == std::errc::invalid_argument || (stop != end && !is_gap(*stop)))
      return fault(excerpt({at, std::find_if(at, end, is_gap)}));
    if (error == std::errc::result_out_of_range)
      value =
          std::copysign(std::find(at + 1, stop, '-') == stop ? HUGE_VAL : 0, *at == '-' ? -1 : 1);
    if (count < numbers.size()) numbers[count] = value;
    at = stop;
  }
  if (count != numbers.size()) return fault(count);
  return std::nullopt;
}

std::string excerpt(std::string_view text) {
  std::string shown;
  for (const char character : trimmed(text)) {
    const bool starts_letter = (character & 0xC0) != 0x80;
    if (shown.size() >= 60 && starts_letter) return "'" + shown + "...'";
    if (!is_space(character) || shown.back() != ' ') shown += is_space(character) ? ' ' : character;
  }
  return "'" + shown + "'";
}

}  // namespace bayesweave
