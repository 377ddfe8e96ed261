#[compute]
#version 450

// Each workgroup turns one digit's counts into running sums, and puts its total after the last digit's.

#include "number.glslinc"
#include "tile.glslinc"
#include "workgroup.glslinc"

#include "sort.glslinc"

layout(set = 0, binding = 1, std430) restrict buffer Histogram {
	uint histogram[];
};

layout(push_constant) uniform Pass {
	uint capacity;
	uint stretches;
};

void main() {
	uint digit = gl_WorkGroupID.x;
	uint count = live_count(capacity);
	uint length = max(stretch_length(count, stretches), 1u);
	uint used = (count + length - 1u) / length;
	uint share = (used + THREADS - 1u) / THREADS;
	uint run = digit * stretches + THREAD * share;
	uint end = min(run + share, digit * stretches + used);

	uint sum = 0u;
	for (uint i = run; i < end; i++) {
		sum += histogram[i];
	}
	uint total;
	sum = sum_before(sum, total);
	for (uint i = run; i < end; i++) {
		uint some = histogram[i];
		histogram[i] = sum;
		sum += some;
	}
	if (THREAD == 0u) {
		histogram[DIGITS * stretches + digit] = total;
	}
}
