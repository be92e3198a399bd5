// SPDX-License-Identifier: GPL-2.0-or-later
// Stands in for each program of the tarball, and runs it with the loader and libraries that came with it.
// A program's own path to its loader cannot be relative, and a host may have no shell.
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kCannotRun = 127 };

static int cut_suffix(char* path, const char* suffix) {
  const size_t length = strlen(path);
  if (length < strlen(suffix) || strcmp(path + length - strlen(suffix), suffix) != 0) return 0;
  path[length - strlen(suffix)] = '\0';
  return 1;
}

static int fail(const char* name, const char* problem, const char* remedy) {
  (void)fprintf(stderr, "%s: %s; %s\n", name, problem, remedy);
  return kCannotRun;
}

int main(int argc, char** argv) {
  static const char kKeepWhole[] = "keep the unpacked folder whole, and link to its programs";
  static char top[PATH_MAX];
  if (argc < 1) return kCannotRun;
  if (readlink("/proc/self/exe", top, sizeof top - 1) <= 0)
    return fail(argv[0], "cannot read /proc/self/exe", "mount /proc");
  char* name = strrchr(top, '/');
  *name++ = '\0';
  if (!cut_suffix(top, "/bin") && !cut_suffix(top, "/libexec/pmcsample"))
    return fail(name, "it has been moved away from its libraries", kKeepWhole);

  // The process is named after the link by which the loader is run.
  static char loader[2 * PATH_MAX + 32];
  static char program[2 * PATH_MAX + 32];
  (void)snprintf(loader, sizeof loader, "%s/lib/loader/%s", top, name);
  (void)snprintf(program, sizeof program, "%s/lib/programs/%s", top, name);

  // Unlike LD_LIBRARY_PATH, an option does not reach the commands that pmcctl runs.
  char* const first[] = {argv[0], "--library-path", "$ORIGIN/..", "--argv0", argv[0], program};
  const size_t count = sizeof first / sizeof *first;
  char** words = (char**)calloc(count + argc, sizeof *words);
  if (words == NULL) return kCannotRun;
  for (size_t i = 0; i < count; ++i) words[i] = first[i];
  for (int i = 1; i < argc; ++i) words[count + i - 1] = argv[i];
  execv(loader, words);
  free((void*)words);
  return fail(loader, strerror(errno), kKeepWhole);
}
