#[compute]
#version 450

// Adds to live counts, and moves what is past each capacity to its tally of dropped elements.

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

#define SETTLE(number) \
	if (number < counters) { \
		uint before = counter_##number[0]; \
		uint kept = min(min(before, capacities[number]) + added, capacities[number]); \
		tally_##number[0] += before + added - kept; \
		counter_##number[0] = kept; \
	}

void main() {
	SETTLE(0)
	SETTLE(1)
	SETTLE(2)
	SETTLE(3)
}
