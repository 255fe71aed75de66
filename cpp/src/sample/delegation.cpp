#include "sample/delegation.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"

namespace bayesweave {
namespace {

/// Begins every order: the layout of the rest may change from one version to the next.
constexpr std::string_view kOrderHeading = "bayesweave " BAYESWEAVE_VERSION "\n";

enum class ReplyKind : std::uint8_t { Result, ModelError };

template <class Visit>
void visit_columns(const Network& network, std::span<const NodeId> nodes, Block& block,
                   std::size_t lanes, const Visit& visit) {
  for (const NodeId node : nodes) {
    const Variable& variable = network.variable(node);
    if (variable.is_discrete()) {
      visit(std::as_writable_bytes(std::span(block.codes(node), lanes)));
      continue;
    }
    for (int part = 0; part < variable.width(); ++part)
      visit(std::as_writable_bytes(std::span(block.values(node, part), lanes)));
  }
}

}  // namespace

void Parcel::write(std::span<const std::byte> from) {
  bytes.append(reinterpret_cast<const char*>(from.data()), from.size());
}

void Parcel::require(std::size_t count) const {
  if (count > bytes.size() - read_) throw Error("a message to or from a worker is cut short");
}

void Parcel::read(std::span<std::byte> into) {
  require(into.size());
  read_ += bytes.copy(reinterpret_cast<char*>(into.data()), into.size(), read_);
}

void Parcel::put_columns(const Network& network, std::span<const NodeId> nodes, Block& block,
                         std::size_t lanes) {
  visit_columns(network, nodes, block, lanes, [&](std::span<std::byte> column) { write(column); });
}

void Parcel::get_columns(const Network& network, std::span<const NodeId> nodes, Block& block,
                         std::size_t lanes) {
  visit_columns(network, nodes, block, lanes, [&](std::span<std::byte> column) { read(column); });
}

void Delegation::run(std::size_t parts,
                     const std::function<void(std::size_t, Parcel&)>& take) const {
  std::vector<std::string> orders;
  for (std::size_t part = 0; part < parts; ++part) {
    Parcel order = preamble_;
    order.put(part);
    orders.push_back(std::string(kOrderHeading) + order.bytes);
  }
  std::size_t taken = 0;
  const auto require = [&](bool holds) {
    if (!holds) throw Error("the executor must give one whole reply to each order, in order");
  };
  (*executor_)(orders, [&](std::string_view bytes) {
    require(taken < parts && bytes.starts_with(orders[taken]));
    bytes.remove_prefix(orders[taken].size());
    Parcel reply(bytes);
    if (reply.next<ReplyKind>() == ReplyKind::ModelError)
      throw ModelError(std::string(bytes.substr(sizeof(ReplyKind))));
    take(taken++, reply);
    require(reply.is_spent());
  });
  require(taken == parts);
}

std::string reply_to(std::string_view order, const std::function<void(Parcel&, Parcel&)>& work) {
  if (!order.starts_with(kOrderHeading)) {
    throw Error(concat("a worker has bayesweave ", BAYESWEAVE_VERSION,
                       ", but its order comes from another version"));
  }
  Parcel asked(order.substr(kOrderHeading.size()));
  Parcel reply(order);
  try {
    reply.put(ReplyKind::Result);
    work(asked, reply);
  } catch (const ModelError& error) {
    reply = Parcel(order);
    reply.put(ReplyKind::ModelError);
    reply.bytes += error.what();
  }
  return std::move(reply.bytes);
}

}  // namespace bayesweave
