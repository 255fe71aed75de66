#include <unistd.h>

#include <array>
#include <random>

#include "bayesweave/formats/declarations.hpp"
#include "check.hpp"
#include "models.hpp"

using namespace bayesweave;

namespace {

constexpr std::string_view kBif = R"(network lawn { property "made up"; }
/* Rain and a sprinkler */
variable rain { type discrete [ 2 ] { no, yes }; }
variable "the sprinkler" { type discrete [ 3 ] { off, low, high }; }  // three states
variable wet { type discrete [ 2 ] { no, yes }; }
probability ( rain ) { table 0.8, 0.2; }
probability ( "the sprinkler" | rain ) { (no) 0.5, 0.25, 2.5e-1; (yes) 1, 0, 0; }
probability ( wet | rain, "the sprinkler" ) { default 0.1, 0.9; (no, off) 1.0, 0.0; }
)";

constexpr std::string_view kDsc = R"(belief network "lawn"
node rain { type : discrete [ 2 ] = { "no", "yes" }; }
node wet { type : discrete [ 2 ] = { "no", "yes" }; }
probability ( rain ) { 0.8, 0.2; }
probability ( wet | rain ) { (0) : 0.55, 0.45; (1) : 0.1, 0.9; }
)";

/// The text with a byte changed, a stretch cut or repeated, or an awkward number put in.
std::string corrupted(std::string text, std::minstd_rand& random) {
  constexpr std::array kNumbers{"-1", "0", "7", "1e999", "1e-999", "4294967296", "1e18", "0.5"};
  const std::size_t at = random() % text.size();
  const std::size_t digit = text.find_first_of("0123456789", at);
  switch (random() % 6) {
    case 0:
      return text.replace(at, 1, 1, static_cast<char>(random()));
    case 1:
      return text.erase(at, random() % 20);
    case 2:
      return text.insert(at, text.substr(random() % text.size(), random() % 40));
    case 3:
      return text.erase(at);
    default:
      if (digit == std::string::npos) return text;
      return text.replace(digit, 1, kNumbers[random() % kNumbers.size()]);
  }
}

/// Each corruption is refused with a FormatError, or gives a model that survives saving.
void check_corruptions(std::string_view text, int count, std::string (*read)(std::string_view)) {
  std::minstd_rand random(text.size());
  int refused = 0;
  for (int trial = 0; trial < count; ++trial) {
    // Without a terminator, so that a sanitizer sees any reading past the end.
    const std::string changed = corrupted(std::string(text), random);
    const std::vector<char> bytes(changed.begin(), changed.end());
    std::string saved;
    try {
      saved = read({bytes.data(), bytes.size()});
    } catch (const FormatError&) {
      ++refused;
      continue;
    }
    CHECK(std::visit([](const auto& model) { return to_json(model); }, model_from_json(saved)) ==
          saved);
  }
  CHECK(refused > count / 4 && refused < count);
}

}  // namespace

TEST(bif_and_dsc_are_read) {
  for (const Network& network : {network_from_bif(kBif), network_from_dsc(kDsc)})
    CHECK_NEAR(JunctionTree(network).query()->probability("wet", "yes"), 0.54, 1e-15);
}

TEST(numbers_are_read_to_the_last_bit) {
  std::vector<double> numbers(6);
  CHECK(!parse_numbers("0.1, +2.5E3 .5 5e-324 1e999 1e-999", numbers, "x"));
  CHECK(numbers == std::vector{0.1, 2500.0, 0.5, 5e-324, HUGE_VAL, 0.0});
  for (const char* text : {"0x10", "1e", "++1", "."})
    CHECK(parse_numbers(text, std::span(numbers).first(1), "x"));
  CHECK(as_number("-1.5e2") == -150 && !as_number(" 1") && !as_number("1.5m"));
}

TEST(corrupt_files_are_refused_or_read_faithfully) {
  check_corruptions(kBif, 1000, [](auto text) { return to_json(network_from_bif(text)); });
  check_corruptions(kDsc, 500, [](auto text) { return to_json(network_from_dsc(text)); });
  check_corruptions(to_json(every_family()), 300,
                    [](auto text) { return to_json(network_from_json(text)); });
  check_corruptions(to_json(random_network(1, 3, 2)), 300,
                    [](auto text) { return to_json(network_from_json(text)); });
  DynamicNetwork drift;
  drift.add("x", normal(0, Sd{1}));
  drift.set_transition("x", normal(0.5 * drift.previous("x"), Var{2}));
  check_corruptions(to_json(drift), 300, [](auto text) {
    return std::visit([](const auto& model) { return to_json(model); }, model_from_json(text));
  });
}

TEST(networks_are_saved_and_loaded) {
  const auto path =
      std::filesystem::temp_directory_path() / ("bayesweave-" + std::to_string(getpid()) + ".json");
  Network network = network_from_bif(
      "variable a { type discrete [2] { no, yes }; } probability (a) { table 0.1, 0.9; }");
  network.add("x", normal(network["a"].is("yes") / 3, Sd{0.1}));
  save(network, path);
  CHECK(to_json(load_network(path)) == to_json(network));
  CHECK(load_network(path).node(1).gaussian.intercepts[1] == 1.0 / 3);
  CHECK_THROWS(FormatError, ".json, line 1: the file holds a static", load_dynamic_network(path));

  DynamicNetwork walk;
  walk.add("x", normal(0, Sd{1}));
  walk.set_transition("x", normal(walk.previous("x"), Var{2}));
  save(walk, path);
  CHECK(to_json(load_dynamic_network(path).unroll(3)) == to_json(walk.unroll(3)));
  CHECK_THROWS(FormatError, "a dynamic network", load_network(path));

  network.add("\xff", 1.0);
  CHECK_THROWS(FormatError, "not UTF-8", save(network, path));
  CHECK(load_dynamic_network(path).initial().size() == 1);
  std::filesystem::remove(path);
  CHECK_THROWS(std::system_error, path.string(), load_network(path));
}
