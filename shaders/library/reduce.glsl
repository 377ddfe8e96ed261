#[compute]
#version 450

// Combines each tile into one number. The workgroup's y is the component of a vector.

#include "number.glslinc"
#include "tile.glslinc"
#include "workgroup.glslinc"

layout(set = 0, binding = 1, std430) restrict readonly buffer Source {
	uint source[];
};

layout(set = 0, binding = 2, std430) restrict writeonly buffer Target {
	uint target[];
};

layout(push_constant) uniform Pass {
	uvec2 from;
	uvec2 to;
	uint capacity;
	// How many of the counted elements each one of the source stands for.
	uint span;
};

// Leaves some results in `partial` that make up the workgroup's, and says how many.
uint combine_in_parts(uint value) {
	uint parts = SEGMENTS;
#ifdef SUBGROUPS
	if (KIND != FLOAT || OPERATION != SUM) {
		uint own = ordered(value);
		uint extreme = OPERATION == MIN ? subgroupMin(own) : subgroupMax(own);
		uint result = OPERATION == MIN || OPERATION == MAX ? unordered(extreme) : subgroupAdd(value);
		if (gl_SubgroupInvocationID == 0u) {
			partial[gl_SubgroupID] = result;
		}
		parts = gl_NumSubgroups;
	} else
#endif
	{
		partial[PADDED(THREAD)] = value;
		barrier();

		uint result = identity();
		if (THREAD < SEGMENTS) {
			for (uint i = 0u; i < SEGMENT; i++) {
				result = combine(result, partial[PADDED(THREAD * SEGMENT + i)]);
			}
		}
		barrier();

		if (THREAD < SEGMENTS) {
			partial[THREAD] = result;
		}
	}
	barrier();
	return parts;
}

void main() {
	uint tile = gl_WorkGroupID.x;
	uint component = gl_WorkGroupID.y;
	uint count = (live_count(capacity) + span - 1u) / span;
	if (tile > 0u && tile * TILE >= count) {
		return;
	}

	uint total = identity();
	if (count > 0u) {
		// With no branch around them, all of the loads are under way at once.
		for (uint item = 0u; item < ITEMS; item++) {
			uint i = tile * TILE + item * THREADS + THREAD;
			uint word = source[word_of(from, min(i, count - 1u)) + component];
			total = i < count ? combine(total, operand(word)) : total;
		}
	}
	uint parts = combine_in_parts(total);
	if (THREAD == 0u) {
		total = partial[0];
		for (uint i = 1u; i < parts; i++) {
			total = combine(total, partial[i]);
		}
		target[word_of(to, tile) + component] = total;
	}
}
