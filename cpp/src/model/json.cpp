// The only file that sees the JSON library.

#include "model/json.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "bayesweave/base/files.hpp"
#include "bayesweave/base/runtime.hpp"

namespace bayesweave {
namespace {

constexpr std::size_t kMaxDepth = 256;
constexpr std::size_t kSharedBlock = 4096;

/// An iterator that counts the lines it passes, since the parser does not tell where it is.
struct Cursor {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  const char* at;
  int* line;

  reference operator*() const { return *at; }
  Cursor& operator++() {
    *line += *at++ == '\n';
    return *this;
  }
  bool operator==(const Cursor&) const = default;
};

}  // namespace

/// Takes the parser's events.
class JsonDocument::Builder {
 public:
  explicit Builder(JsonDocument& document) : document_(document) {}

  int line = 1;

  bool null() { return add(Json::Kind::Null, &Json::integer, 0); }
  bool boolean(bool value) { return add(Json::Kind::Boolean, &Json::integer, value); }
  bool number_integer(std::int64_t value) {
    return add(Json::Kind::Integer, &Json::integer, value);
  }
  bool number_unsigned(std::uint64_t value) {
    return std::in_range<std::int64_t>(value) ? number_integer(value) : number_float(value, {});
  }
  bool number_float(double value, const std::string& /*text*/) {
    return add(Json::Kind::Real, &Json::real, value);
  }
  bool string(const std::string& text) {
    std::string& characters = document_.characters_;
    const char* const start = characters.data() + characters.size();
    characters += text;
    return add(Json::Kind::Text, &Json::characters, start, text.size());
  }
  bool key(const std::string& text) { return string(text); }
  static bool binary(const nlohmann::json::binary_t& /*bytes*/) { return false; }
  bool start_object(std::size_t /*size*/) { return open(Json::Kind::Object); }
  bool start_array(std::size_t /*size*/) { return open(Json::Kind::Array); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const std::exception& error) const {
    // The library's message opens with its code and, for a syntax error, the position.
    std::string_view cause = error.what();
    for (const std::string_view end_of_prefix : {"] ", ": "}) {
      if (const auto at = cause.find(end_of_prefix); at != cause.npos) cause.remove_prefix(at + 2);
    }
    throw FormatError(line, concat("not JSON: ", cause.substr(0, 200)));
  }

 private:
  template <class Member, class Value>
  bool add(Json::Kind kind, Member Json::* member, Value value, std::size_t size = 0) {
    Json& json = document_.open_.emplace_back();
    json.kind = kind;
    json.line = line;
    json.*member = value;
    json.size = size;
    if (++count_ % 65536 == 0) check_interrupt();
    return true;
  }

  bool open(Json::Kind kind) {
    if (starts_.size() == kMaxDepth) throw FormatError(line, "the JSON is nested too deeply");
    starts_.push_back(document_.open_.size() + 1);
    return add(kind, &Json::first, nullptr);
  }

  /// Moves the items to a block, which never grows past what it reserved.
  bool close() {
    auto& open = document_.open_;
    auto& closed = document_.closed_;
    const auto items = std::span(open).subspan(starts_.back());
    if (closed.empty() || closed.back().capacity() - closed.back().size() < items.size())
      closed.emplace_back().reserve(std::max(items.size(), kSharedBlock));
    Json& container = open[starts_.back() - 1];
    container.first = closed.back().data() + closed.back().size();
    container.size = items.size();
    closed.back().insert(closed.back().end(), items.begin(), items.end());
    open.resize(starts_.back());
    starts_.pop_back();
    return true;
  }

  JsonDocument& document_;
  std::vector<std::size_t> starts_;
  std::size_t count_ = 0;
};

JsonDocument::JsonDocument(std::string_view text) {
  // A value follows one of these signs, and is held up to three times while its list closes.
  const auto values = std::ranges::count_if(text, [](char sign) {
    return static_cast<int>(sign == ',') + (sign == ':') + (sign == '[');
  });
  if (const double bytes = 3.0 * sizeof(Json) * values; bytes > 1e7 && bytes > usable_memory())
    throw FormatError(1, concat("its ", values, " values would not fit in memory"));
  // No string is longer than its spelling, so the characters never move.
  characters_.reserve(text.size());
  Builder builder(*this);
  const auto cursor = [&](auto place) { return Cursor{std::to_address(place), &builder.line}; };
  nlohmann::json::sax_parse(cursor(text.begin()), cursor(text.end()), &builder);
}

std::string json_string(std::string_view text) {
  try {
    return nlohmann::json(text).dump();
  } catch (const nlohmann::json::type_error&) {
    throw FormatError(concat("'", text, "' is not UTF-8"));
  }
}

}  // namespace bayesweave
