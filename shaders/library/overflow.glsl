#[compute]
#version 450

// Adds to live counts, and moves what is past each capacity to its tally of dropped elements.

#include "settle.glslinc"

layout(local_size_x = 1) in;

#define COUNT(number, place, Counter, Tally) \
	layout(set = 0, binding = place, std430) buffer Counter { uint counter_##number[]; }; \
	layout(set = 0, binding = place + 1, std430) buffer Tally { uint tally_##number[]; }

COUNT(0, 0, Counter0, Tally0);
COUNT(1, 2, Counter1, Tally1);
COUNT(2, 4, Counter2, Tally2);
COUNT(3, 6, Counter3, Tally3);

layout(push_constant) uniform Pass {
	uvec4 capacities;
	// How many of the counters are used.
	uint counters;
	uint added;
};

void main() {
	if (counters > 0u) SETTLE(counter_0, tally_0, capacities[0], added)
	if (counters > 1u) SETTLE(counter_1, tally_1, capacities[1], added)
	if (counters > 2u) SETTLE(counter_2, tally_2, capacities[2], added)
	if (counters > 3u) SETTLE(counter_3, tally_3, capacities[3], added)
}
