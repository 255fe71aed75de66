#pragma once

#include <span>
#include <type_traits>

#include "bayesweave/sample/executor.hpp"
#include "sample/block.hpp"

namespace bayesweave {

/// Plain values, and vectors of them, as bytes for another process.
class Parcel {
 public:
  Parcel() = default;
  explicit Parcel(std::string_view received) : bytes(received) {}

  template <class... Values>
  void put(const Values&... values) {
    (put_one(values), ...);
  }
  /// Throws Error if the bytes run out.
  template <class... Values>
  void get(Values&... values) {
    (get_one(values), ...);
  }
  template <class Value>
  Value next() {
    Value value{};
    get(value);
    return value;
  }
  bool is_spent() const { return read_ == bytes.size(); }

  /// The first `lanes` of the columns of `nodes`.
  void put_columns(const Network& network, std::span<const NodeId> nodes, Block& block,
                   std::size_t lanes);
  void get_columns(const Network& network, std::span<const NodeId> nodes, Block& block,
                   std::size_t lanes);

  void write(std::span<const std::byte> from);
  void read(std::span<std::byte> into);

  std::string bytes;

 private:
  template <class Value>
  void put_one(const Value& value) {
    static_assert(std::is_trivially_copyable_v<Value>);
    write(std::as_bytes(std::span(&value, 1)));
  }
  template <class Value>
  void put_one(const std::vector<Value>& values) {
    put_one(values.size());
    for (const Value& value : values) put_one(value);
  }
  template <class Value>
  void get_one(Value& value) {
    read(std::as_writable_bytes(std::span(&value, 1)));
  }
  template <class Value>
  void get_one(std::vector<Value>& values) {
    const auto size = next<std::size_t>();
    require(size);
    values.resize(size);
    for (Value& value : values) get_one(value);
  }
  void require(std::size_t count) const;

  std::size_t read_ = 0;
};

/// An executor, if there is one, and what its workers must be told to repeat the caller's set-up.
class Delegation {
 public:
  Delegation() = default;
  /// `executor` must outlive it.
  explicit Delegation(const Executor& executor) : executor_(executor ? &executor : nullptr) {}

  explicit operator bool() const { return executor_ != nullptr; }

  /// A copy that also tells them these, after the rest.
  template <class... Values>
  Delegation telling(const Values&... values) const {
    Delegation copy = *this;
    if (copy) copy.preamble_.put(values...);
    return copy;
  }

  /// Sends an order for each part, which ends with its index, and shows `take` each reply in turn.
  void run(std::size_t parts, const std::function<void(std::size_t part, Parcel&)>& take) const;

 private:
  const Executor* executor_ = nullptr;
  Parcel preamble_;
};

/// The worker's side of Delegation::run. A ModelError travels in the reply, since the caller may
/// have an answer to it.
std::string reply_to(std::string_view order,
                     const std::function<void(Parcel& order, Parcel& reply)>& work);

}  // namespace bayesweave
