#[compute]
#version 450

// Sums up what each agent finds, with the grid and by testing all pairs.

#include "res://addons/compute_nodes/include/grid.glslinc"
#include "res://addons/compute_nodes/include/random.glslinc"

layout(local_size_x = 64) in;

struct Found {
	// How many, and the sum of their indices' hashes.
	ivec2 by_grid;
	ivec2 by_pairs;
	vec3 grid_offsets;
	vec3 pair_offsets;
	// Depends on the order of the visits.
	int order;
	int until_break;
	int agent;
};

layout(set = 0, binding = 0, std430) readonly buffer Points {
	vec3 points[];
};

layout(set = 0, binding = 1, std430) buffer Results {
	Found results[];
};

layout(push_constant) uniform Parameters {
	vec3 period;
	float radius;
	uint alive;
};

void main() {
	uint i = gl_GlobalInvocationID.x;
	Found found = Found(ivec2(0), ivec2(0), vec3(0), vec3(0), 0, 0, int(grid_agent(i)));
	GRID_FOR_NEIGHBORS(points[i], n) {
		found.by_grid += ivec2(1, random_hash(n.index));
		found.grid_offsets += abs(n.offset) + n.offset * vec3(notEqual(abs(n.offset) * 2.0, period));
		found.order = found.order * 31 + int(n.index);
	}
	GRID_FOR_NEIGHBORS(points[i], n) {
		if (n.index == i) {
			continue;
		}
		if (++found.until_break == 3) {
			break;
		}
	}
	for (uint other = 0u; other < alive; other++) {
		vec3 offset = points[other] - points[i];
		offset -= period * round(offset / max(period, 1e-20) * sign(period));
		if (!any(isnan(offset)) && dot(offset, offset) < radius * radius) {
			found.by_pairs += ivec2(1, random_hash(other));
			found.pair_offsets += abs(offset) + offset * vec3(notEqual(abs(offset) * 2.0, period));
		}
	}
	results[i] = found;
}
