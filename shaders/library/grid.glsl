#[compute]
#version 450

// Builds a grid by counting: CLEAR, COUNT, a running sum of the cells, PLACE and ORDER.

#define GRID_ACCESS
#define GRID_SET 1
#include "../include/grid.glslinc"
#include "tile.glslinc"

#define CLEAR 0u
#define COUNT 1u
#define PLACE 2u
#define ORDER 3u
layout(constant_id = 0) const uint PASS = CLEAR;

// Ordering a cell takes the square of its agents, so a fuller one is left as they arrived.
#define MAX_ORDERED 1024u

layout(set = 0, binding = 1, std430) readonly buffer Agents {
	float agents[];
};

// Each agent's cell, and how many had arrived there before it.
layout(set = 0, binding = 2, std430) restrict buffer Arrivals {
	uvec2 arrivals[];
};

layout(set = 0, binding = 3, std430) restrict buffer Placed {
	uint placed[];
};

layout(push_constant) uniform Pass {
	vec3 origin;
	float radius;
	vec3 period;
	uint capacity;
	vec3 inverse_period;
	uint components;
	vec3 inverse_cell;
	vec3 reach;
	uvec3 cells;
	uvec2 from;
};

vec3 position_of(uint agent) {
	uint word = word_of(from, agent);
	return vec3(agents[word], agents[word + 1u], components > 2u ? agents[word + 2u] : 0.0);
}

void main() {
	uint i = gl_GlobalInvocationID.x;
	uint count = live_count(capacity);
	// One more cell, which no search visits, takes the agents that are nowhere.
	uint nowhere = cells.x * cells.y * cells.z;
	if (PASS == CLEAR) {
		if (i == 0u) {
			grid_cells.shape = GridShape(origin, radius, period, count, inverse_period, inverse_cell, reach, cells);
		}
		if (i < nowhere + 2u) {
			grid_cells.starts[i] = 0u;
		}
		return;
	}
	if (i >= count) {
		return;
	}
	if (PASS == COUNT) {
		vec3 position = position_of(i);
		uvec3 at = grid_cell_at(grid_wrap(position)) % cells;
		uint cell = grid_is_finite(position) ? (at.z * cells.y + at.y) * cells.x + at.x : nowhere;
		arrivals[i] = uvec2(cell, atomicAdd(grid_cells.starts[cell], 1u));
	} else if (PASS == PLACE) {
		placed[grid_cells.starts[arrivals[i].x] + arrivals[i].y] = i;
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
		grid_entries.entries[slot] = GridEntry(grid_wrap(position_of(agent)), agent);
	}
}
