// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The kernel has no frame information, so this reads on from the pc. A function that
 * returns, or makes its record, before it calls or reloads anything has no record now.
 */
#include <linux/uaccess.h>
#include <pmcsample/arm64_code.h>

#include "link.h"

#define MAX_INSTRUCTIONS 128

bool pmcs_link_holds_caller(unsigned long pc)
{
	unsigned long other_way = 0;
	unsigned int i;
	__le32 word;

	for (i = 0; i < MAX_INSTRUCTIONS && !get_kernel_nofault(word, (__le32 *)pc); i++) {
		struct pmcs_arm64_effect effect = pmcs_arm64_decode(le32_to_cpu(word));
		bool dead_end = effect.flow == PMCS_FLOW_ELSEWHERE;

		if (effect.flow == PMCS_FLOW_RETURN || effect.makes_record)
			return true;
		if (effect.flow == PMCS_FLOW_CALL || effect.link.move == PMCS_MOVE_LOAD)
			return false;
		if (effect.flow == PMCS_FLOW_FORK && effect.distance > 0)
			other_way = pc + effect.distance;
		/* A jump back may close a loop, whose exit is then the last fork. */
		if (other_way && (dead_end || (effect.flow == PMCS_FLOW_JUMP && effect.distance <= 0))) {
			pc = other_way;
			other_way = 0;
			continue;
		}
		if (dead_end)
			return false;
		pc += effect.flow == PMCS_FLOW_JUMP ? effect.distance : (long)sizeof(word);
	}
	return false;
}
