#[compute]
#version 450

// Moves the keys of each stretch to their places for one digit. Each tile is sorted in shared memory
// first, so that neighbouring invocations write neighbouring words.

#include "number.glslinc"
#include "tile.glslinc"
#include "workgroup.glslinc"

#include "sort.glslinc"
#include "sort_tile.glslinc"

// Whether a word moves with each key: its value, or its first index.
layout(constant_id = 2) const bool HAS_RIDERS = false;
// The words of each value that the last pass fetches by that index.
layout(constant_id = 3) const uint WORDS = 0u;
// One workgroup sorts a single tile by every digit, and each source is then its target too.
layout(constant_id = 4) const bool IS_WHOLE = false;

layout(set = 0, binding = 1, std430) readonly buffer Starts {
	uint starts[];
};

layout(set = 0, binding = 2, std430) buffer Keys {
	uint keys[];
};

layout(set = 0, binding = 3, std430) buffer SortedKeys {
	uint sorted_keys[];
};

layout(set = 0, binding = 4, std430) buffer Riders {
	uint riders[];
};

layout(set = 0, binding = 5, std430) buffer SortedRiders {
	uint sorted_riders[];
};

layout(set = 0, binding = 6, std430) buffer Values {
	uint values[];
};

layout(set = 0, binding = 7, std430) buffer SortedValues {
	uint sorted_values[];
};

layout(push_constant) uniform Pass {
	// Where the keys, the riders and the values are, and where they go.
	uvec2 from;
	uvec2 to;
	uvec2 riders_from;
	uvec2 riders_to;
	uvec2 values_from;
	uvec2 values_to;
	uint capacity;
	uint stretches;
	uint shift;
	uint flip;
	// Whether the riders are made here, as indices.
	bool numbers_riders;
};

// For each digit, from a slot in the sorted tile to a place in the whole.
shared uint displacement[DIGITS];

uint own[ITEMS];
uint riding[ITEMS];

// Gives what find_slots() does.
uvec4 sort_tile(uint count, uint digit_shift) {
	// Past the end, keys count as the last digit, and so stay at the end.
	FOR_ITEMS(item) slots[item] = index_of(item) < count ? digit_of(own[item], flip, digit_shift) : DIGITS - 1u;
	uvec4 digits = find_slots();
	EXCHANGE(own);
	if (HAS_RIDERS) {
		EXCHANGE(riding);
	}
	return digits;
}

// `slots` has the places.
void fetch_values(uint count) {
	for (uint word = 0u; word < WORDS; word++) {
		FOR_ITEMS(item) own[item] = values[word_of(values_from, riding[item]) + word];
		if (IS_WHOLE) {
			memoryBarrierBuffer();
			barrier();
		}
		FOR_ITEMS(item) if (index_of(item) < count) {
			sorted_values[word_of(values_to, slots[item]) + word] = own[item];
		}
	}
}

void main() {
	uint stretch = gl_WorkGroupID.x;
	uint count = live_count(capacity);
	uint length = stretch_length(count, stretches);
	if (stretch * length >= count) {
		return;
	}
	items = IS_WHOLE ? (count + THREADS - 1u) / THREADS : ITEMS;

	// The next places for this invocation's two digits.
	uvec2 next = uvec2(0);
	if (!IS_WHOLE) {
		uvec2 digits = THREAD * 2u + uvec2(0, 1);
		uvec2 totals = uvec2(starts[DIGITS * stretches + digits.x], starts[DIGITS * stretches + digits.y]);
		uint total;
		next = sum_before(totals.x + totals.y, total) + uvec2(0, totals.x);
		next += uvec2(starts[digits.x * stretches + stretch], starts[digits.y * stretches + stretch]);
	}

	uint end = min(count, (stretch + 1u) * length);
	for (uint first = stretch * length; first < end; first += TILE) {
		FOR_ITEMS(item) {
			uint i = min(first + index_of(item), end - 1u);
			own[item] = keys[word_of(from, i)];
			if (HAS_RIDERS) {
				riding[item] = numbers_riders ? i : riders[word_of(riders_from, i)];
			}
		}
		if (IS_WHOLE) {
			for (uint digit_shift = 0u; digit_shift < 32u; digit_shift += DIGIT_BITS) {
				sort_tile(count, digit_shift);
			}
		} else {
			uvec4 digits = sort_tile(end - first, shift);
			displacement[THREAD * 2u] = next.x - digits.x;
			displacement[THREAD * 2u + 1u] = next.y - digits.y;
			next += digits.zw;
			barrier();
		}

		FOR_ITEMS(item) if (index_of(item) < end - first) {
			slots[item] = index_of(item) + (IS_WHOLE ? 0u : displacement[digit_of(own[item], flip, shift)]);
			sorted_keys[word_of(to, slots[item])] = own[item];
			if (HAS_RIDERS) {
				sorted_riders[word_of(riders_to, slots[item])] = riding[item];
			}
		}
		if (IS_WHOLE || shift == 32u - DIGIT_BITS) {
			fetch_values(end - first);
		}
	}
}
