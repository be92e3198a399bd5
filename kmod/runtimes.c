// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/string.h>

#include "runtimes.h"

/* A name may lie in a page that was never touched. A fault is slow, so only a few are borne. */
#define MAX_FAULTS 4

struct pmcs_reader {
	struct pmcs_runtime_walk *walk;
};

static noinline bool pmcs_read(struct pmcs_reader *reader, u64 address, void *to, u32 bytes)
{
	struct pmcs_runtime_walk *walk = reader->walk;

	if (walk->faults >= MAX_FAULTS || !pmcs_has_time_left(walk->reading))
		return false;
	if (pmcs_read_user(walk->reading, to, address, bytes))
		return true;
	walk->faults++;
	return false;
}

#include <pmcsample/cpython_step.h>
#include <pmcsample/hotspot_step.h>

bool pmcs_runtime_owns(const struct pmcs_runtime *runtime, u64 address)
{
	return IS_ENABLED(CONFIG_X86_64) && runtime->kind == PMCS_RUNTIME_HOTSPOT &&
	       pmcs_hotspot_owns(&runtime->hotspot, address);
}

bool pmcs_runtime_walk_code(struct pmcs_runtime_walk *walk, struct pmcs_registers *user,
			    u64 **next_frame, u32 room)
{
	const struct pmcs_hotspot_layout *layout = &walk->runtime->hotspot;
	struct pmcs_hotspot_walk java = pmcs_hotspot_begin(user);
	/* A layout may name fields that no read fills, and those must not show our stack. */
	struct pmcs_hotspot_blob blob = {};
	struct pmcs_reader reader = { walk };

	for (; room && walk->count < PMCS_MAX_RUNTIME_FRAMES; room--) {
		u64 address = pmcs_hotspot_address(&java);
		struct pmcs_runtime_frame frame = {};
		struct pmcs_hotspot_method method;
		struct pmcs_hotspot_site site;
		bool goes_on;

		site = pmcs_hotspot_describe(&reader, layout, address, java.interrupted, &blob);
		goes_on = pmcs_hotspot_step(&reader, layout, &site, &java, &frame);
		if (frame.variant == PMCS_HOTSPOT_INTERPRETED)
			frame.tag = pmcs_hotspot_read_method(&reader, layout, frame.code, &method);
		*(*next_frame)++ = address;
		walk->frames[walk->count++] = frame;
		if (!goes_on)
			break;
		if (!pmcs_hotspot_owns(layout, pmcs_hotspot_address(&java))) {
			pmcs_hotspot_leave(&java, user);
			return true;
		}
	}
	return false;
}

static noinline void walk_cpython(struct pmcs_runtime_walk *walk, struct pmcs_runtime_frames *list)
{
	const struct pmcs_cpython_layout *layout = &walk->runtime->cpython;
	/* A layout may name fields that no read fills, and those must not show our stack. */
	struct pmcs_cpython_walk python = {};
	enum pmcs_cpython_result result = PMCS_CPYTHON_PASSED;
	struct pmcs_reader reader = { walk };
	u32 steps = PMCS_CPYTHON_MOST_STEPS;

	if (!pmcs_cpython_begin(&reader, layout, pmcs_arch_thread_pointer(), &python))
		result = PMCS_CPYTHON_BROKEN;
	while (result != PMCS_CPYTHON_BROKEN && python.frame && steps-- &&
	       walk->count < PMCS_MAX_RUNTIME_FRAMES) {
		struct pmcs_runtime_frame frame = {};

		result = pmcs_cpython_step(&reader, layout, &python, &frame);
		if (result == PMCS_CPYTHON_FOUND)
			walk->frames[walk->count++] = frame;
	}
	list->calls = python.calls;
	list->end = result == PMCS_CPYTHON_BROKEN ? PMCS_END_UNREADABLE : pmcs_cpython_end(&python);
}

void *pmcs_runtime_write(struct pmcs_runtime_walk *walk, void *to)
{
	struct pmcs_runtime_frames list = { .kind = walk->runtime->kind };
	u32 bytes;

	if (walk->runtime->kind == PMCS_RUNTIME_CPYTHON) {
		walk->frames = to + sizeof(list);
		walk_cpython(walk, &list);
	} else {
		memmove(to + sizeof(list), walk->frames, walk->count * sizeof(*walk->frames));
	}
	bytes = sizeof(list) + walk->count * sizeof(*walk->frames);
	list.header = (struct pmcs_section){ .size = bytes, .type = PMCS_SECTION_RUNTIME_FRAMES };
	list.count = walk->count;
	memcpy(to, &list, sizeof(list));
	return to + bytes;
}
