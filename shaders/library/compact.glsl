#[compute]
#version 450

// Packs the flagged elements of each tile into another buffer. The workgroups along y share a tile's words.

#include "number.glslinc"
#include "tile.glslinc"
#include "workgroup.glslinc"

#include "carry.glslinc"
#define MOVED_ACCESS readonly
#include "compact.glslinc"

layout(set = 0, binding = 7, std430) restrict writeonly buffer Packed {
	uint packed[];
};

// How many elements are kept, and for a compaction in place the first one that was packed.
layout(set = 0, binding = 8, std430) restrict writeonly buffer Summary {
	uint summary[];
};

layout(push_constant) uniform Pass {
	// The first word of each buffer's elements, and of their place in the target.
	uvec4 from;
	uvec4 to;
	uvec2 flags_from;
	uint capacity;
	uint parts;
	bool carries_are_summed;
	// The tiles before the first gap are then left where they are.
	bool is_in_place;
};

#define PACK(moved, number, words) \
	for (uint i = gl_WorkGroupID.y * THREADS + THREAD; i < total * words; i += parts * THREADS) { \
		packed[to[number] + carry * words + i] = moved[from[number] + (first + kept[i / words]) * words + i % words]; \
	}

void main() {
	uint tile = gl_WorkGroupID.x;
	uint first = tile * TILE;
	uint count = live_count(capacity);
	if (tile > 0u && first >= count) {
		return;
	}
	uint carry = carry_of(tile, uvec2(0, 1), carries_are_summed);
	uint total = list_kept(flags_from, first, count - first);

	bool is_last = count - first <= TILE;
	bool stays = is_in_place && carry + total == min(first + TILE, count);
	if (THREAD == 0u && gl_WorkGroupID.y == 0u) {
		if (is_last) {
			summary[0] = carry + total;
		}
		if (is_in_place && carry == first && (is_last || !stays)) {
			summary[1] = stays ? count : first;
		}
	}
	if (!stays) {
		FOR_MOVED(PACK)
	}
}
