#include "bayesweave/base/label.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/read_number.hpp"
#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/base/state_finder.hpp"

namespace bayesweave {
namespace {

template <class Number>
std::optional<Number> parse(const std::string& text) {
  Number number{};
  const char* end = text.data() + text.size();
  const bool has_plus = text.starts_with('+') && !text.starts_with("+-");
  const auto [stop, error] = read_number(text.data() + has_plus, end, number);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return number;
}

/// One form for all the ways to write a value: a boolean, an integer, a fraction or other text.
Label spelling(const Label& label) {
  if (const auto* text = std::get_if<std::string>(&label)) {
    std::string lower = *text;
    for (char& letter : lower) letter = std::tolower(static_cast<unsigned char>(letter));
    if (lower == "true" || lower == "false") return lower == "true";
    if (const auto integer = parse<std::int64_t>(*text)) return *integer;
    if (const auto real = parse<double>(*text); real && std::isfinite(*real))
      return spelling(*real);
  } else if (const auto* real = std::get_if<double>(&label)) {
    if (*real == std::floor(*real) && std::abs(*real) < 0x1p63) return std::int64_t(*real);
  }
  return label;
}

}  // namespace

std::string describe(const Label& label) {
  if (const auto* text = std::get_if<std::string>(&label)) return concat("'", *text, "'");
  if (const auto* flag = std::get_if<bool>(&label)) return *flag ? "True" : "False";
  if (const auto* integer = std::get_if<std::int64_t>(&label)) return concat(*integer);
  return concat(std::get<double>(label));
}

std::string describe(std::span<const Label> labels) {
  constexpr std::size_t kShown = 30;
  std::string text;
  for (const Label& label : labels.first(std::min(labels.size(), kShown))) {
    text += concat(text.empty() ? "" : ", ", describe(label));
  }
  return labels.size() > kShown ? concat(text, " and ", labels.size() - kShown, " more") : text;
}

std::optional<double> as_number(const Label& label) {
  const Label plain = spelling(label);
  if (const auto* flag = std::get_if<bool>(&plain)) return *flag;
  if (const auto* integer = std::get_if<std::int64_t>(&plain)) return *integer;
  if (const auto* real = std::get_if<double>(&plain)) return *real;
  return std::nullopt;
}

int find_state(std::span<const Label> states, const Label& value, const std::string& variable) {
  auto found = std::ranges::find(states, value);
  if (found != states.end()) return found - states.begin();

  const Label wanted = spelling(value);
  const auto matches = std::ranges::count(states, wanted, spelling);
  if (matches == 1) return std::ranges::find(states, wanted, spelling) - states.begin();
  throw EvidenceError(concat("'", variable, "' has ",
                             matches == 0 ? "no state " : "several states that spell ",
                             describe(value), "; its states are ", describe(states)));
}

StateFinder::StateFinder(std::span<const Label> states, const std::string& variable)
    : states_(states), variable_(&variable) {
  constexpr std::size_t kFew = 64;
  for (int at = 0; states.size() > kFew && at < std::ssize(states); ++at) {
    by_label_.emplace(states[at], at);
    if (const auto [entry, is_new] = by_spelling_.emplace(spelling(states[at]), at); !is_new)
      entry->second = -1;
  }
}

int StateFinder::operator()(const Label& value) const {
  const auto* real = std::get_if<double>(&value);
  if (!by_label_.empty() && (real == nullptr || !std::isnan(*real))) {
    if (const auto found = by_label_.find(value); found != by_label_.end()) return found->second;
    const auto found = by_spelling_.find(spelling(value));
    if (found != by_spelling_.end() && found->second >= 0) return found->second;
  }
  return find_state(states_, value, *variable_);
}

}  // namespace bayesweave
