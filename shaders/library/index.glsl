#[compute]
#version 450

// Builds the hash table that index.glslinc searches: one pass empties it and copies the ids, and one
// puts the agents in. Which slot an id gets depends on timing, but what is found there does not.

#include "../include/index.glslinc"
#include "tile.glslinc"

layout(constant_id = 0) const bool INSERTS = false;

layout(set = 0, binding = 1, std430) restrict readonly buffer Agents {
	uint agents[];
};

layout(set = 0, binding = 2, std430) restrict buffer Slots {
	uint slots[];
};

layout(set = 0, binding = 3, std430) restrict buffer Ids {
	uint ids[];
};

layout(push_constant) uniform Pass {
	uvec2 from;
	uint capacity;
	// A power of two.
	uint size;
};

void main() {
	uint i = gl_GlobalInvocationID.x;
	if (!INSERTS && i < size) {
		slots[i] = 0u;
	}
	if (i >= live_count(capacity)) {
		return;
	}
	uint id = agents[word_of(from, i)];
	if (!INSERTS) {
		ids[i] = id;
		return;
	}
	for (uint slot = index_hash(id) & (size - 1u);; slot = (slot + 1u) & (size - 1u)) {
		uint held = atomicCompSwap(slots[slot], 0u, i + 1u);
		if (held == 0u) {
			break;
		}
		if (ids[held - 1u] == id) {
			atomicMin(slots[slot], i + 1u);
			break;
		}
	}
}
