// SPDX-License-Identifier: GPL-2.0-or-later
// What a client and a symbolizer process, its worker, say to each other.
//
// The worker confines itself and sends a Hello. Each call is then a CallHeader and a request from the
// client, and a reply or a refusal from the worker. Before it answers, the worker may ask for files.
#pragma once

#include <string_view>

#include "base/model/basics.h"
#include "code/worker/message.h"

namespace pmc::code {

inline constexpr std::size_t kMebibyte = 1U << 20U;

/// The worker's end of the socket.
inline constexpr int kWorkerSocket = 3;
/// The argument of a worker that serves Queue::query.
inline constexpr std::string_view kForQueries = "--for-queries";
/// A worker's exit status when it has reached its limit on memory.
inline constexpr int kOutOfMemoryStatus = 75;
/// The bound on every message but a request and a reply.
inline constexpr std::size_t kLongestNote = 16384;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool kSanitized = true;
#elif defined(__clang__)
inline constexpr bool kSanitized = __has_feature(address_sanitizer) || __has_feature(thread_sanitizer);
#else
inline constexpr bool kSanitized = false;
#endif

/// The release, which both ends must share.
std::string_view protocol_version();

enum class MessageKind : std::uint32_t {
  hello,
  call,
  request,
  reply,
  last_reply,  ///< A reply, after which the worker is not fit for another call.
  refusal,
  file_request,
  file_answer,
};

struct Hello {
  std::string version;
  /// The parts of the sandbox that the worker could not set up, each as "part (cause)".
  std::vector<std::string> missing;
};
PMC_MESSAGE(Hello, version, missing)

struct CallHeader {
  std::string operation;
  std::uint64_t memory = 0;
};
PMC_MESSAGE(CallHeader, operation, memory)

/// Calls wait only for others in the same queue. code/worker/pool.cpp says how many of each run at once.
enum class Queue : std::uint8_t {
  quick,  ///< Calls that take milliseconds.
  demangle,
  jit,
  runtime,
  load,
  query,  ///< Its worker keeps the files of queries open between calls.
};

/// A worker that passes one of these is killed.
struct Limits {
  Queue queue = Queue::quick;
  /// CPU time, so that a busy machine makes no difference.
  Nanos cpu = kSecond;
  /// Time in which it neither runs nor is ready to, as when it waits for a filesystem.
  Nanos blocked = 5 * kSecond;
  /// What it may allocate. Files that it maps for reading do not count.
  std::size_t memory = 8 * kMebibyte;
  /// The reply's bytes, and apart from those the elements of its vectors.
  std::size_t reply = kMebibyte;
};

/// A request, which names its operation, limits and reply. accepts() checks whatever the reply's types
/// leave open, such as lengths, indices and order, since a crafted file may have taken over the worker.
template <typename Request>
concept WorkerRequest = requires(const Request& request, const typename Request::Reply& reply) {
  { Request::kName } -> std::convertible_to<std::string_view>;
  { Request::kLimits } -> std::convertible_to<Limits>;
  { request.accepts(reply) } -> std::same_as<bool>;
};

/// A worker can open nothing, so it asks. code/worker/file_access.h has the client's rules.
struct FileRequest {
  enum class Kind : std::uint8_t {
    program,             ///< The file of a stored module, or a copy in a build-ID tree or on debuginfod.
    debug_file,          ///< By `build_id`, and by the debug link `name`.
    fetched_debug_file,  ///< From debuginfod, for a stored module.
    dwarf_part,          ///< The split DWARF or the dwz file at the path `name`.
    real_path,           ///< No file, but where the path `name` of a source file or folder leads.
    scratch,             ///< A file without a name to write in, if the call has one. FileAccess has none.
    memory,              ///< A file in memory of `place` bytes, for a stored module.
    /// No file, but `place` is 1 if the caller has the unwind table of the build whose identity is `name`, as
    /// it is with the frame information that `build_id` stands for.
    kept_table,
  };
  Kind kind = Kind::program;
  std::string build_id;
  std::string name;
  /// The first two kinds have several places. The search starts at this one.
  std::uint32_t place = 0;
};
PMC_MESSAGE(FileRequest, kind, build_id, name, place)

struct FileAnswer {
  Descriptor file;  ///< None if no place is left that has a file.
  std::string path;
  std::uint32_t place = 0;
  std::string real_path;       ///< Without links.
  bool for_any_build = false;  ///< It is offered for every module, so it is no news if it is another's.
};
PMC_MESSAGE(FileAnswer, file, path, place, real_path, for_any_build)

}  // namespace pmc::code
