#[compute]
#version 450

// The passes of grid.glsl in one workgroup, for few agents.

#include "grid_build.glslinc"
#include "workgroup.glslinc"

// For each invocation. There are at most two cells for each agent.
#define AGENTS 8u
#define CELLS (2u * AGENTS + 1u)

shared uint starts[CELLS * THREADS];
shared uint placed[AGENTS * THREADS];

#define FOR_AGENTS(item, agent) for (uint item = 0u, agent = THREAD; item < AGENTS; item++, agent += THREADS) if (agent < count)

void main() {
	uint count = live_count(build.capacity);
	for (uint i = THREAD; i < CELLS * THREADS; i += THREADS) {
		starts[i] = 0u;
	}
	barrier();

	// Each agent's cell, and how many had arrived there before it.
	uvec2 arrivals[AGENTS];
	FOR_AGENTS(item, agent) {
		uint cell = cell_of(agent);
		arrivals[item] = uvec2(cell, atomicAdd(starts[cell], 1u));
	}
	barrier();

	uint sum = 0u;
	for (uint i = 0u; i < CELLS; i++) {
		sum += starts[THREAD * CELLS + i];
	}
	uint total;
	sum = sum_before(sum, total);
	for (uint i = 0u; i < CELLS; i++) {
		uint some = starts[THREAD * CELLS + i];
		starts[THREAD * CELLS + i] = sum;
		sum += some;
	}
	barrier();

	FOR_AGENTS(item, agent) {
		placed[starts[arrivals[item].x] + arrivals[item].y] = agent;
	}
	barrier();

	for (uint agent = THREAD; agent < count; agent += THREADS) {
		uint cell = cell_of(agent);
		uint slot = starts[cell];
		uint end = starts[cell + 1u];
		for (uint other = slot; other < end; other++) {
			slot += uint(placed[other] < agent);
		}
		store_entry(slot, agent);
	}
	for (uint i = THREAD; i < STARTS; i += THREADS) {
		grid_cells.starts[i] = starts[i];
	}
	if (THREAD == 0u) {
		store_shape(count);
	}
}
