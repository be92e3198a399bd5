// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <sys/stat.h>

#include <string>
#include <string_view>

#include "base/model/error.h"
#include "base/os/draft.h"

namespace pmc::os {

/// Nothing reads the pipe any more, or its reader has stalled and this program is to end.
class ReaderGone : public Error {
 public:
  using Error::Error;
};

/// A file that the user named for results, or standard output for "-". What was at that path stays
/// until the first write has succeeded; later ones add to the new file.
class Output {
 public:
  enum class Readers : std::uint8_t {
    owner,  ///< For profiles, which tell what others run and where their code lies.
    usual,  ///< Those of the old file, or as the umask says.
  };

  /// Checks that it can be written, and changes no file. A pipe waits for its reader. Throws Error.
  Output(const std::string& path, Readers readers);

  /// Throws Error.
  void write(std::string_view bytes);

 private:
  void open_existing(const Fd& found);
  void replace(std::string_view bytes);
  void overwrite(std::string_view bytes);
  [[nodiscard]] Error failure(int error) const;

  std::string name_;
  FolderEntry target_;  ///< What the first write is to replace. Pipes and devices have none.
  Readers readers_;
  Fd file_;  ///< Until then the old file, if there is one.
  struct stat old_ {};
};

}  // namespace pmc::os
