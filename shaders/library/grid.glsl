#[compute]
#version 450

// Builds a grid by counting: CLEAR, COUNT, a running sum of the cells, PLACE and ORDER. To reorder
// the agents, they are first sorted by what KEY gives, and KEEP replaces the last two passes.

#include "grid_build.glslinc"

#define CLEAR 0u
#define COUNT 1u
#define PLACE 2u
#define ORDER 3u
#define KEY 4u
#define KEEP 5u
layout(constant_id = 0) const uint PASS = CLEAR;

// Ordering a cell takes the square of its agents, as their searches do. A fuller one is left as they arrived.
#define MAX_ORDERED 1024u

// Each agent's cell, and how many had arrived there before it.
layout(set = 0, binding = 2, std430) restrict buffer Arrivals {
	uvec2 arrivals[];
};

layout(set = 0, binding = 3, std430) restrict buffer Placed {
	uint placed[];
};

void main() {
	uint i = gl_GlobalInvocationID.x;
	uint count = live_count(build.capacity);
	if (PASS == CLEAR) {
		if (i == 0u) {
			store_shape(count);
		}
		if (i < STARTS) {
			grid_cells.starts[i] = 0u;
		}
		return;
	}
	if (i >= count) {
		return;
	}
	if (PASS == COUNT) {
		uint cell = cell_of(i);
		arrivals[i] = uvec2(cell, atomicAdd(grid_cells.starts[cell], 1u));
	} else if (PASS == PLACE) {
		placed[grid_cells.starts[arrivals[i].x] + arrivals[i].y] = i;
	} else if (PASS == KEY) {
		placed[i] = cell_of(i);
	} else if (PASS == KEEP) {
		store_entry(i, i);
	} else {
		// Agents arrive in any order. By index, every run and every device visits them alike.
		uint agent = placed[i];
		uint cell = arrivals[agent].x;
		uint first = grid_cells.starts[cell];
		uint end = grid_cells.starts[cell + 1u];
		uint slot = i;
		if (end - first <= MAX_ORDERED) {
			slot = first;
			for (uint other = first; other < end; other++) {
				slot += uint(placed[other] < agent);
			}
		}
		store_entry(slot, agent);
	}
}
