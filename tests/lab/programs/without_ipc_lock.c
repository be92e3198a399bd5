// SPDX-License-Identifier: GPL-2.0-or-later
// without_ipc_lock COMMAND...: runs COMMAND as root runs in most containers, without CAP_IPC_LOCK.
#include <linux/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(int argc, char** argv) {
  if (argc < 2 || prctl(PR_CAPBSET_DROP, CAP_IPC_LOCK) != 0) return 2;
  execvp(argv[1], argv + 1);
  return 127;
}
