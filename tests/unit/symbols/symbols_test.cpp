// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/mman.h>

#include <random>

#include "base/os/file.h"
#include "base/text/shorten.h"
#include "code/tables/kallsyms.h"
#include "unit/catch.h"

namespace pmc::symbols {

using text::shorten;

TEST_CASE("shortening gives up the least telling parts first") {
  const std::string name = "void shop::Basket<std::pair<int, long> >::add<char>(char const*, int)";
  CHECK(shorten(name, 80) == name);
  CHECK(shorten(name, 60) == "void shop::Basket<std::pair<int, long> >::add<char>(..)");
  CHECK(shorten(name, 50) == "void shop::Basket<std::pair<..> >::add<char>(..)");
  CHECK(shorten(name, 30) == "shop::Basket<..>::add<..>(..)");
  CHECK(shorten(name, 26) == "..Basket<..>::add<..>(..)");
  CHECK(shorten("shop::operator<<(std::ostream&, int)", 24) == "shop::operator<<(..)");
  CHECK(shorten("<shop::Basket as core::fmt::Debug>::fmt", 20) == "shop::Basket::fmt");
  CHECK(shorten("example.org/a/shop.(*Basket).Total", 22) == "shop.(*Basket).Total");
  CHECK(shorten("ééééééàààààà", 6) == "éé..àà");
}

TEST_CASE("a function's own name outlasts its class, its closures and its hash") {
  const std::string method = "llvm::SelectionDAGISelLegacyBase<int>::computeKnownBits(llvm::SDValue) const";
  CHECK(shorten(method, 20) == "..computeKnownBits");
  CHECK(shorten(method + "+0x10", 24) == "..computeKnownBits+0x10");
  CHECK(shorten("shop::Basket::total(int)::{lambda(int const&)#1}::operator()(int const&) const", 24) ==
        "..total::{..}");
  CHECK(shorten("tokio::runtime::Context::run_until_parked::{{closure}}", 24) == "..run_until_parked::{..}");
  CHECK(shorten("<alloc::vec::IntoIter<T> as core::Iterator>::try_fold::h0123456789abcdef", 20) ==
        "..try_fold");
}

TEST_CASE("a shortened name always fits") {
  std::mt19937 random(1);
  constexpr std::string_view kLetters = "ab::<>() [/.{";
  for (int round = 0; round < 2000; ++round) {
    std::string name(random() % 60, ' ');
    for (char& letter : name) letter = kLetters[random() % kLetters.size()];
    const std::size_t width = random() % 40;
    REQUIRE(shorten(name, width).size() <= width);
  }
}

TEST_CASE("kernel functions end at the next one, and a module's last with its page") {
  const os::Fd file(memfd_create("kallsyms", MFD_CLOEXEC));
  os::write_all(file.get(),
                "ffffffff81000000 T _stext\nffffffff81000000 T startup_code\nffffffff81000100 t second\n"
                "ffffffff81000200 T _etext\nffffffff83000000 t freed_init\nffffffffc0000040 t later\t[demo]\n"
                "ffffffffc0000000 t earlier\t[demo]\nffffffffc0002000 d data\t[demo]\n");
  const KernelSymbols symbols = read_kallsyms("/proc/self/fd/" + std::to_string(file.get()), true);
  CHECK(symbols.core.name_of(*symbols.core.find(0xffffffff810000ff)) == "startup_code");
  CHECK(symbols.core.name_of(*symbols.core.find(0xffffffff810001ff)) == "second");
  CHECK(symbols.core.find(0xffffffff83000000) == nullptr);
  const auto& demo = symbols.others.at("demo");
  CHECK(symbols.other_names.c_string(find_range(demo, 0xffffffffc0000fff)->name) == "later");
  CHECK(find_range(demo, 0xffffffffc0001000) == nullptr);
}

TEST_CASE("a large pool of names leaves memory and reads the same") {
  Scratch pool;
  std::vector<std::uint32_t> places(50000);
  for (std::size_t i = 0; i < places.size(); ++i) places[i] = add_name(pool, "function_" + std::to_string(i));
  const Bytes names = std::move(pool).finish();
  CHECK(names.fd() >= 0);
  for (const int i : {0, 25000, 49999}) CHECK(names.c_string(places[i]) == "function_" + std::to_string(i));
}

TEST_CASE("a file that shrinks is an error and no crash") {
  Scratch pool;
  pool.append(std::string(1U << 20U, 'x'));
  const Bytes bytes = std::move(pool).finish();
  REQUIRE(ftruncate(bytes.fd(), 10) == 0);
  CHECK_THROWS_AS(bytes.text(1000, 10), BadFile);
}

}  // namespace pmc::symbols
