#[compute]
#version 450

// Ends a compaction in place: takes the packed elements back, and sets the count.

#define COUNTER_ACCESS
#include "number.glslinc"
#include "tile.glslinc"
#include "workgroup.glslinc"

// The flags may be one of the buffers that move.
#define MOVED_ACCESS
#include "compact.glslinc"

// One workgroup does all of the work on a single tile, with nothing packed.
layout(constant_id = 6) const bool IS_WHOLE = false;

layout(set = 0, binding = 7, std430) readonly buffer Packed {
	uint packed[];
};

layout(set = 0, binding = 8, std430) readonly buffer Summary {
	uint summary[];
};

layout(push_constant) uniform Pass {
	// The first word of each buffer's packed elements, and of its own.
	uvec4 from;
	uvec4 to;
	uvec2 flags_from;
	uint capacity;
	uint parts;
	// Only the last batch of buffers sets the count.
	bool sets_count;
};

#define TAKE_BACK(moved, number, words) \
	for (uint i = first * words + gl_WorkGroupID.y * THREADS + THREAD; i < end * words; i += parts * THREADS) { \
		moved[to[number] + i] = packed[from[number] + i]; \
	}

// No word moves up, so a round overwrites only what it or an earlier one has read.
#define ROUND 8u
#define CLOSE_UP(moved, number, words) \
	for (uint start = 0u; start < total * words; start += ROUND * THREADS) { \
		uint held[ROUND]; \
		for (uint item = 0u; item < ROUND; item++) { \
			uint i = min(start + item * THREADS + THREAD, total * words - 1u); \
			held[item] = moved[to[number] + kept[i / words] * words + i % words]; \
		} \
		memoryBarrierBuffer(); \
		barrier(); \
		for (uint item = 0u; item < ROUND; item++) { \
			uint i = start + item * THREADS + THREAD; \
			if (i < total * words) { \
				moved[to[number] + i] = held[item]; \
			} \
		} \
	}

void main() {
	uint total;
	if (IS_WHOLE) {
		uint count = live_count(capacity);
		total = list_kept(flags_from, 0u, count);
		if (total < count) {
			FOR_MOVED(CLOSE_UP)
		}
	} else {
		total = summary[0];
		uint first = max(gl_WorkGroupID.x * TILE, summary[1]);
		uint end = min((gl_WorkGroupID.x + 1u) * TILE, total);
		FOR_MOVED(TAKE_BACK)
	}
	if (sets_count && THREAD == 0u && gl_WorkGroupID.xy == uvec2(0)) {
		counter[0] = total;
	}
}
