#include "bayesweave/base/label.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"

namespace bayesweave {
namespace {

template <class Number>
std::optional<Number> parse(const std::string& text) {
  Number number{};
  const char* end = text.data() + text.size();
  const bool has_plus = text.starts_with('+') && !text.starts_with("+-");
  const auto [stop, error] = std::from_chars(text.data() + has_plus, end, number);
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

}  // namespace bayesweave
