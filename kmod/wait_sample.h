/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns the waits that the scheduler's hook has chosen on one CPU into samples. */
#ifndef PMCS_WAIT_SAMPLE_H
#define PMCS_WAIT_SAMPLE_H

#include <pmcsample/waits.h>

#include "cpu.h"

struct pmcs_wait_record {
	struct pmcs_sample sample;
	struct pmcs_wait wait;
};

/* While waits are on, only its own CPU writes to it, and with interrupts off. */
struct pmcs_wait_writer {
	struct pmcs_cpu *cpu; /* NULL if this CPU has no ring */
	struct irq_work work;
	bool is_pending; /* the draft waits for its frames */
	bool has_moved_on; /* the CPU has switched again since the draft was begun */
	struct pmcs_wait_record *draft; /* followed by room for its frames */
	size_t draft_bytes;
	struct pmcs_rule_cache *rules; /* its own, since an NMI may walk during its walk */
	u64 stored;
	u64 lost;
	u64 handler_cycles;
};

/* The writer has been zeroed. */
void pmcs_wait_writer_init(struct pmcs_wait_writer *writer, struct pmcs_cpu *cpu);
/* Makes room for the session's stacks, while waits are off. */
int pmcs_wait_writer_prepare(struct pmcs_wait_writer *writer);
/* Its work must be over. */
void pmcs_wait_writer_destroy(struct pmcs_wait_writer *writer);

/* In the switch to `next`, whose wait this was. Returns false if the session does not want it. */
bool pmcs_wait_writer_begin(struct pmcs_wait_writer *writer, struct task_struct *next,
			    const struct pmcs_wait *wait, u64 weight);

#endif /* PMCS_WAIT_SAMPLE_H */
