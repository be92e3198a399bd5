// SPDX-License-Identifier: GPL-2.0-or-later
#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "base/cli/command.h"
#include "base/os/clock.h"
#include "base/os/poller.h"
#include "pmcctl/live_feed.h"
#include "pmcctl/top/terminal.h"
#include "pmcctl/top/view.h"

namespace pmc::pmcctl {
namespace {

/// From asking for a cut until its window is ready, as a rule.
constexpr Nanos kCutDelay = 300 * kMillisecond;
/// It is above the longest --span.
constexpr Nanos kTopHistory = 70 * kSecond;

struct TopFlags {
  std::string dir;
  collect::Options options{.rotate = 100 * kMillisecond, .may_borrow = true};
  Nanos refresh = kSecond;
  Nanos span = 5 * kSecond;
  std::vector<std::string> source_dirs;
  bool idle = false;
  bool all_waits = false;
};

/// The flags that make sense with a daemon's samples too.
bool leaves_sampling_alone(const cli::Use& use) {
  static const std::array kKeys{"dir",       "refresh",    "span", "duration",
                                "debug-dir", "source-dir", "idle", "all-waits"};
  return std::ranges::count(kKeys, use.key) > 0;
}

std::unique_ptr<LiveFeed> choose_feed(const TopFlags& flags, const std::vector<cli::Use>& given) {
  const auto own = std::ranges::find_if_not(given, leaves_sampling_alone);
  if (!flags.dir.empty() && own != given.end()) {
    throw UsageError("--dir shows what a daemon samples, and --" + own->key + " makes top sample by itself",
                     "leave one of them out");
  }
  if (!flags.dir.empty()) return watch_daemon(flags.dir);
  if (own == given.end() && daemon_samples(cli::kDefaultDir)) return watch_daemon(cli::kDefaultDir);
  return sample_live(flags.options);
}

class Top {
 public:
  Top(const TopFlags& flags, LiveFeed& feed, const os::Signals& signals)
      : flags_(flags),
        feed_(feed),
        state_(feed.renew()),
        view_({flags.options.debug_dirs, flags.source_dirs}) {
    poller_.watch(signals.fd(), [this, &signals] { over_ = signals.take().number != SIGWINCH || over_; });
    poller_.watch(STDIN_FILENO, [this] { take_keys(); });
  }

  void run() {
    const Nanos started = os::monotonic_now();
    const Nanos end = flags_.options.duration ? started + *flags_.options.duration : INT64_MAX;
    Nanos renew_at = started + std::min(flags_.refresh, kSecond / 2);
    Nanos read_at = INT64_MAX;
    view_.set_origin(state_.origin, state_.problem);
    for (Nanos now = started; !over_ && now < end; now = os::monotonic_now()) {
      if (now >= read_at) {
        read_at = INT64_MAX;
        guarded([this] { read(); });
      }
      if (now >= renew_at) {
        if (guarded([this] { state_ = feed_.renew(); })) read_at = os::monotonic_now() + kCutDelay;
        renew_at = os::monotonic_now() + flags_.refresh;
      }
      terminal_.draw(view_.draw(terminal_.size()));
      poller_.wait(std::min({renew_at, read_at, end}));
    }
  }

 private:
  /// A daemon that ends may come back, so a failure is shown and the view goes on.
  bool guarded(const std::function<void()>& work) {
    try {
      work();
      view_.set_origin(state_.origin, state_.problem);
      return true;
    } catch (const Error& error) {
      view_.set_origin(state_.origin, error.what());
      return false;
    }
  }

  void read() {
    feed_.add_to(*windows_);
    if (view_.paused()) return;
    const Nanos span = std::max(flags_.span, flags_.refresh) + kCutDelay;
    query::History history(
        {.since = fmt::format("{}ms", span / kMillisecond),
         .filter = {.idle = flags_.idle, .for_people = true, .all_waits = flags_.all_waits}},
        os::wall_now(), windows_);
    view_.show(top::take_snapshot(history));
  }

  void take_keys() {
    while (const std::optional<top::Key> key = terminal_.next_key()) over_ = !view_.press(*key) || over_;
    over_ = over_ || isatty(STDIN_FILENO) == 0;  // It has hung up.
  }

  const TopFlags& flags_;
  LiveFeed& feed_;
  LiveFeed::State state_;
  std::shared_ptr<store::MemoryScan> windows_ = std::make_shared<store::MemoryScan>(kTopHistory);
  top::View view_;
  top::Terminal terminal_;
  os::Poller poller_;
  bool over_ = false;
};

cli::Command::Setter time_between(Nanos& value, Nanos least, Nanos most) {
  return [&value, least, most](const std::string& typed) {
    value = collect::duration_between(typed, least, most);
  };
}

}  // namespace

void add_top_command(cli::Command& program) {
  const auto flags = std::make_shared<TopFlags>();
  cli::Command command = program.subcommand("top", "Watch where the events go, live");
  command.option("-d,--dir", "DIR", "Watch this store's daemon (that of /var/lib/pmcd, if it is sampling)",
                 flags->dir);
  command.option("--window,--refresh", "TIME", "How often the screen is renewed (1s)",
                 time_between(flags->refresh, kSecond / 2, 10 * kSecond));
  command.option("--span", "TIME", "How far back the figures reach (5s)",
                 time_between(flags->span, kSecond, kMinute));
  command.option("--source-dir", "DIR", "Look here first for source files; may repeat", flags->source_dirs);
  command.flag("--idle", flags->idle, "Count the samples of idle CPUs too, as [idle]");
  command.flag("--all-waits", flags->all_waits,
               "List a whole machine's idle threads too, and not as one row");
  collect::add_sampling_flags(command, flags->options);
  collect::add_stack_flags(command, flags->options);
  command.option("--rotate", "TIME", "Each group's turn when events outnumber counters (100ms)",
                 time_between(flags->options.rotate, 10 * kMillisecond, kMinute));
  command.examples(
      "  pmcctl top                              the daemon's samples, or else its own\n"
      "  pmcctl top -e cycles,dcache-miss        with a sampling flag, always its own\n"
      "  pmcctl top -p 1234 --span 30s");
  command.action([flags, command] {
    collect::check_options(flags->options);
    top::prepare_terminal();
    const os::Signals signals{SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGWINCH};
    const std::unique_ptr<LiveFeed> feed = choose_feed(*flags, command.given());
    Top(*flags, *feed, signals).run();
    return EXIT_SUCCESS;
  });
}

}  // namespace pmc::pmcctl
