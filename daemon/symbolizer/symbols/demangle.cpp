// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/symbols/demangle.h"

#include <sys/time.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <ctime>

#include "base/os/clock.h"
#include "base/text/name_length.h"
#include "code/tables/plain_name.h"
#include "symbolizer/symbols/ocaml_names.h"

// Keeps libiberty from declaring a basename() that conflicts with the C library's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

namespace pmc::symbols {
namespace {

enum Outcome : int { kStarted, kDecoded, kNotDecoded, kTooLong, kRanAway };

// The demanglers that take a callback keep their state on the stack, so a jump is a way out of them.
sigjmp_buf way_out;
volatile std::sig_atomic_t demangling = 0;
std::array<char, 16384> demangled_text;
std::size_t demangled_size = 0;
bool heap_in_doubt = false;

void collect_text(const char* piece, std::size_t size, void* /*unused*/) {
  if (size > demangled_text.size() - demangled_size) siglongjmp(way_out, kTooLong);
  std::memcpy(demangled_text.data() + demangled_size, piece, size);
  demangled_size += size;
}

void stop_demangler(int /*signal*/) {
  if (demangling != 0) siglongjmp(way_out, kRanAway);
}

void set_demangling_timer(Nanos limit) {
  [[maybe_unused]] static const int installed = [] {
    struct sigaction action {};
    action.sa_handler = stop_demangler;
    action.sa_flags = SA_NODEFER | SA_RESTART;  // The jump does not restore the mask.
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGVTALRM);
    return sigaction(SIGVTALRM, &action, nullptr) + sigprocmask(SIG_UNBLOCK, &only, nullptr);
  }();
  const itimerval timer{.it_value = {limit / kSecond, limit % kSecond / 1000}};
  setitimer(ITIMER_VIRTUAL, &timer, nullptr);
}

Outcome run_d_demangler(const char* symbol) {
  char* text = dlang_demangle(symbol, DMGL_PARAMS | DMGL_ANSI);
  demangling = 0;
  demangled_size =
      text != nullptr ? std::string_view(text).copy(demangled_text.data(), demangled_text.size()) : 0;
  std::free(text);  // NOLINT(cppcoreguidelines-no-malloc)
  return demangled_size == 0 ? kNotDecoded : demangled_size == demangled_text.size() ? kTooLong : kDecoded;
}

Outcome run_demanglers(const char* symbol) {
  switch (sigsetjmp(way_out, 0)) {
    case kStarted:
      break;
    case kRanAway:
      return kRanAway;
    case kTooLong:
      return kTooLong;
    default:
      return kNotDecoded;
  }
  demangling = 1;
  if (is_d_name(symbol)) return run_d_demangler(symbol);
  // Rust's older mangling is also valid C++, so Rust goes first.
  for (const auto demangler : {rust_demangle_callback, cplus_demangle_v3_callback}) {
    demangled_size = 0;
    // The library's own limit refuses a name of over 1024 bytes. Ours on a name's length bounds the stack.
    const int unlimited = demangler == cplus_demangle_v3_callback ? DMGL_NO_RECURSE_LIMIT : 0;
    if (demangler(symbol, DMGL_PARAMS | DMGL_ANSI | unlimited, collect_text, nullptr) != 0 &&
        demangled_size > 0) {
      demangling = 0;
      return kDecoded;
    }
  }
  demangling = 0;
  return kNotDecoded;
}

/// D's names need the heap, and Rust's newer ones for a word in Punycode. That begins with `u` and its
/// length.
bool may_allocate(std::string_view symbol) {
  const auto starts_word = [](char first, char second) {
    return first == 'u' && second >= '0' && second <= '9';
  };
  return is_d_name(symbol) ||
         (symbol.starts_with("_R") && std::ranges::adjacent_find(symbol, starts_word) != symbol.end());
}

Nanos own_cpu_time() {
  return os::read_clock(CLOCK_THREAD_CPUTIME_ID);
}

}  // namespace

Demangled demangle(std::string_view symbol, Nanos limit) {
  if (!is_mangled(symbol) || symbol.size() > text::kMaxNameLength) return {text::cut_name(symbol)};
  const std::string_view suffix = symbol.ends_with(kStubSuffix)     ? kStubSuffix
                                  : symbol.ends_with(kSharedSuffix) ? kSharedSuffix
                                                                    : "";
  const std::string mangled(symbol.substr(0, symbol.size() - suffix.size()));
  if (is_ocaml_name(mangled)) return {demangle_ocaml(mangled).append(suffix)};
  set_demangling_timer(limit);
  const Outcome outcome = run_demanglers(mangled.c_str());
  demangling = 0;  // The timer may run out now, and does nothing.
  if (outcome == kRanAway && may_allocate(symbol)) heap_in_doubt = true;
  // The symbol stands for the rest, so that names which differ only there stay different.
  if (outcome == kTooLong)
    return {text::cut_name(std::string(demangled_text.data(), demangled_size).append(symbol))};
  if (outcome != kDecoded) return {text::cut_name(symbol), outcome == kRanAway};
  return {text::cut_name(std::string(demangled_text.data(), demangled_size).append(suffix))};
}

code::DemangleReply demangle_batch(const code::DemangleRequest& request) {
  constexpr Nanos kSlice = 20 * kMillisecond;
  code::DemangleReply reply;
  const Nanos start = own_cpu_time();
  const Nanos earliest_end = os::monotonic_now() + kSlice;  // This clock takes no system call.
  std::size_t bytes = 0;
  for (const std::string& symbol : request.names) {
    Demangled result = demangle(symbol, request.limit);
    bytes += result.name.size();
    reply.names.push_back(std::move(result.name));
    reply.last_ran_away = result.ran_away;
    if (result.ran_away || bytes > code::kDemangleBatchBytes) break;
    if (os::monotonic_now() > earliest_end && own_cpu_time() - start > kSlice) break;
  }
  reply.cpu_time = own_cpu_time() - start;
  return reply;
}

bool heap_is_in_doubt() {
  return heap_in_doubt;
}

}  // namespace pmc::symbols
