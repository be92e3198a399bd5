// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/symbols/demangle.h"

#include <fmt/core.h>

#include <atomic>
#include <future>

#include "base/text/name_length.h"
#include "code/tables/demangler.h"
#include "code/tables/plain_name.h"
#include "unit/catch.h"

namespace pmc::symbols {
namespace {

using code::Demangler;
using code::DemangleReply;
using code::DemangleRequest;
using NameList = std::vector<std::string>;

/// It binds 62^10 lifetimes in a part of the name that is not printed.
const std::string kEndlessRust = "_RNvC1a1fINvC1a1gFGzzzzzzzzzz_EuE";

/// Each template takes the one before it twice.
std::string doubling_templates(const std::string& head, std::string_view levels) {
  std::string symbol = head;
  for (const char level : levels) symbol += fmt::format("S0_IS{0}_S{0}_E", level);
  return symbol + "E";
}

NameList numbered(std::string_view prefix, int count) {
  NameList names;
  for (int i = 0; i < count; ++i) names.push_back(fmt::format("{}{}", prefix, i));
  return names;
}

/// Its worker puts "plain" for "_Z". Names with "slow" in them run away, and those with "fatal" kill it.
struct Rig {
  DemangleReply answer(const DemangleRequest& request) {
    if (gate.valid()) gate.wait();
    DemangleReply reply;
    for (const std::string& name : request.names) {
      ++tried;
      if (name.find("fatal") != std::string::npos) return {};
      reply.last_ran_away = name.find("slow") != std::string::npos;
      reply.names.push_back(reply.last_ran_away ? name : "plain" + name.substr(2));
      reply.cpu_time += reply.last_ran_away ? request.limit : cost;
      if (reply.last_ran_away) break;
    }
    return reply;
  }

  /// What is not ready becomes empty.
  NameList ask(std::uint64_t source, NameList names, bool until_done = true) {
    std::vector<std::string*> places;
    for (std::string& name : names) places.push_back(&name);
    for (const std::size_t i : demangler.demangle({source, 0}, places, until_done)) names[i].clear();
    return names;
  }

  std::atomic<int> tried = 0;
  Nanos cost = 1000;
  std::shared_future<void> gate;
  Demangler demangler{
      [this](const DemangleRequest& request, std::uint32_t /*owner*/) { return answer(request); }};
};

}  // namespace

TEST_CASE("linker names are spelled as people write them") {
  const auto spell = [](const char* symbol) { return demangle(plain_name(symbol)).name; };
  CHECK(spell("_ZN4shop6Basket5totalEi") == "shop::Basket::total(int)");
  CHECK(spell("_ZN4shop5totalEv@plt") == "shop::total()@plt");
  CHECK(spell("_ZN4shop5totalEv@@SHOP_1") == "shop::total()");
  CHECK(spell("_ZN4shop5total17h0123456789abcdefE") == "shop::total");
  CHECK(spell("_RNvCs1234_4shop5total") == "shop::total");
  CHECK(spell("gopkg.in/yaml%2ev3%2e1.Marshal.abi0") == "gopkg.in/yaml.v3.1.Marshal");
  CHECK(spell("memcpy@@GLIBC_2.14") == "memcpy");
  CHECK(spell("_D4shop5totalFiZl") == "shop.total(int)");
  for (const char* symbol : {"camlShop__total_12", "camlShop.total_12", "camlShop$total_12"})
    CHECK(spell(symbol) == "Shop.total_12");
  CHECK(spell("camlp") == "camlp");
  CHECK(spell("caml_alloc") == "caml_alloc");
  CHECK(spell("_Znonsense") == "_Znonsense");
}

TEST_CASE("a name that unfolds too far is cut, even if it would do so without end") {
  const std::string cut = demangle(doubling_templates("_Z1f1BI1AIiiE", "12345678")).name;
  CHECK(cut.starts_with("f(B<A<int, int>, A<A<int, int>, A<int, int> >, "));
  CHECK(cut.size() <= text::kMaxNameLength);
  const std::string endless = doubling_templates("_Z1f1BI1AIiiE", "123456789ABCDEFGHIJKLMNOPQRSTUVWXY");
  CHECK(demangle(endless).name.starts_with(cut.substr(0, 100)));
  CHECK(demangle(endless).name.size() <= text::kMaxNameLength);
  CHECK(demangle(endless).name != cut);
}

TEST_CASE("a name that runs without printing is stopped, and ends its batch") {
  const std::string silent =
      GENERATE(std::string(kEndlessRust),
               doubling_templates("_Z1fDp1BI1AIiiE", "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"));
  const DemangleReply reply = demangle_batch({{silent, "_Z1gv"}});
  CHECK(reply.names == NameList{silent});
  CHECK(reply.last_ran_away);
  CHECK(demangle("_Z1gv").name == "g()");
}

TEST_CASE("a worker is asked once about each mangled name, and never about others") {
  Rig rig;
  for (int window = 0; window < 3; ++window)
    CHECK(rig.ask(1, {"_Za", "main", "_Zb", "_Za"}) == NameList{"plaina", "main", "plainb", "plaina"});
  CHECK(rig.tried == 2);
}

TEST_CASE("a name that runs away or kills the worker costs no other name, and no source tries it again") {
  Rig rig;
  NameList names = numbered("_Z", 300);
  NameList expected = numbered("plain", 300);
  names[7] = expected[7] = GENERATE("_Zslow", "_Zfatal");
  CHECK(rig.ask(1, names) == expected);
  rig.tried = 0;
  CHECK(rig.ask(1, names) == expected);
  CHECK(rig.ask(2, {names[7]}) == NameList{names[7]});
  CHECK(rig.tried == 0);
}

TEST_CASE("a source's bad names stop costing time after a second") {
  Rig rig;
  rig.cost = 5 * kMillisecond;
  const std::string prefix = GENERATE("_Zslow", "_Zfatal", "_Zsluggish");
  for (int part = 0; part < 100; ++part) {
    const NameList names = rig.ask(1, numbered(fmt::format("{}{}_", prefix, part), 1000));
    if (part > 0) REQUIRE(names == numbered(fmt::format("{}{}_", prefix, part), 1000));
  }
  CHECK(rig.tried <= 1000);
  CHECK(rig.ask(2, {"_Za"}) == NameList{"plaina"});
}

TEST_CASE("while the worker is stuck, names are not ready, and they are there when it goes on") {
  Rig rig;
  std::promise<void> release;
  rig.gate = release.get_future().share();
  // If each source were waited for, this would take eight minutes.
  for (std::uint64_t source = 1; source <= 1000; ++source)
    CHECK(rig.ask(source, {"_Za", "main"}, false) == NameList{"", "main"});
  release.set_value();
  CHECK(rig.ask(1000, {"_Za"}) == NameList{"plaina"});
}

TEST_CASE("without a worker, even a caller who waits gets an answer") {
  Demangler demangler([](const DemangleRequest&, std::uint32_t) { return std::nullopt; });
  std::string name = "_Za";
  CHECK(demangler.demangle({1, 0}, std::array{&name}, true) == std::vector<std::size_t>{0});
}

TEST_CASE("the source with most demangled names makes room for more") {
  Rig rig;
  rig.ask(1, numbered("_Z", 100));
  const std::string filler(3000, 'x');
  for (int part = 0; part < 3; ++part) {
    REQUIRE(rig.ask(2, numbered(fmt::format("_Z{}{}_", filler, part), 1200)) ==
            numbered(fmt::format("plain{}{}_", filler, part), 1200));
    CHECK(rig.demangler.memory() <= Demangler::kMostMemory);
  }
  rig.tried = 0;
  CHECK(rig.ask(1, numbered("_Z", 100)) == numbered("plain", 100));
  CHECK(rig.tried == 0);
}

}  // namespace pmc::symbols
