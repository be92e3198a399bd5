// SPDX-License-Identifier: GPL-2.0-or-later
// The kinds of branches, in the order of their bits in Intel's LBR_SELECT.
#pragma once

typedef enum BranchKind {
  BRANCH_CONDITIONAL,
  BRANCH_CALL,
  BRANCH_INDIRECT_CALL,
  BRANCH_RETURN,
  BRANCH_INDIRECT_JUMP,
  BRANCH_JUMP,
  BRANCH_FAR,
} BranchKind;
