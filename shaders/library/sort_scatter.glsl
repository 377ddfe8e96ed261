#[compute]
#version 450

// Moves the keys of each tile to their places for one digit. The tile is sorted in shared memory
// first, so that neighbouring invocations write neighbouring words.

#include "number.glslinc"
#include "tile.glslinc"

#include "sort.glslinc"

// Whether each key's first index moves with it.
layout(constant_id = 2) const bool INDEXED = false;

layout(set = 0, binding = 2, std430) restrict readonly buffer Starts {
	uint starts[];
};

layout(set = 0, binding = 3, std430) restrict writeonly buffer SortedKeys {
	uint sorted_keys[];
};

layout(set = 0, binding = 4, std430) readonly buffer Indices {
	uint indices[];
};

layout(set = 0, binding = 5, std430) restrict writeonly buffer SortedIndices {
	uint sorted_indices[];
};

shared uint staged[TILE];
shared uint word_totals[TALLY_WORDS];
// For each digit, from a slot in the sorted tile to a place in the whole.
shared uint displacement[DIGITS];

// Replaces each invocation's tally with the first slot for each of its digits.
void find_slots(inout Tally tally, uint thread, uint tile) {
	share_tally(tally, thread);
	barrier();

	if (thread < TALLY_WORDS * SEGMENTS) {
		uint sum = 0u;
		for (uint i = 0u; i < SEGMENT; i++) {
			uint slot = PADDED(thread * SEGMENT) + i;
			uint value = thread_tallies[slot];
			thread_tallies[slot] = sum;
			sum += value;
		}
		segment_tallies[thread] = sum;
	}
	barrier();

	if (thread < TALLY_WORDS) {
		uint sum = 0u;
		for (uint i = 0u; i < SEGMENTS; i++) {
			uint value = segment_tallies[thread * SEGMENTS + i];
			segment_tallies[thread * SEGMENTS + i] = sum;
			sum += value;
		}
		word_totals[thread] = sum;
	}
	barrier();

	Tally firsts;
	uint first = 0u;
	for (uint word = 0u; word < TALLY_WORDS; word++) {
		uint total = word_totals[word];
		uint second = first + (total & 0xFFFFu);
		uint both = first | second << 16;
		first = second + (total >> 16);
		uint slots = both + segment_tallies[word * SEGMENTS + thread / SEGMENT] +
				thread_tallies[PADDED(word * THREADS + thread)];
		if (word < 4u) {
			firsts.low[word & 3u] = both;
			tally.low[word & 3u] = slots;
		} else {
			firsts.high[word & 3u] = both;
			tally.high[word & 3u] = slots;
		}
	}
	if (thread < DIGITS) {
		displacement[thread] = starts[thread * tiles + tile] - tally_get(firsts, thread);
	}
}

void main() {
	uint thread = gl_LocalInvocationID.x;
	uint tile = gl_WorkGroupID.x;
	uint count = live_count(capacity);
	if (tile * TILE >= count) {
		return;
	}
	uint run = tile * TILE + thread * ITEMS;

	// Past the end, keys count as the last digit, and so stay at the end.
	uint own[ITEMS];
	Tally tally = Tally(uvec4(0), uvec4(0));
	for (uint item = 0u; item < ITEMS; item++) {
		own[item] = keys[word_of(from, min(run + item, count - 1u))];
		uint digit = digit_of(own[item]);
		tally_add(tally, run + item < count ? digit : DIGITS - 1u);
	}
	find_slots(tally, thread, tile);

	for (uint item = 0u; item < ITEMS; item++) {
		uint digit = digit_of(own[item]);
		digit = run + item < count ? digit : DIGITS - 1u;
		uint slot = tally_get(tally, digit);
		tally_add(tally, digit);
		staged[slot] = own[item];
		own[item] = slot;
	}
	barrier();

	uint places[ITEMS];
	for (uint item = 0u; item < ITEMS; item++) {
		uint slot = item * THREADS + thread;
		uint key = staged[slot];
		places[item] = slot + displacement[digit_of(key)];
		if (tile * TILE + slot < count) {
			sorted_keys[word_of(to, places[item])] = key;
		}
	}
	if (!INDEXED) {
		return;
	}
	barrier();

	for (uint item = 0u; item < ITEMS; item++) {
		uint i = min(run + item, count - 1u);
		staged[own[item]] = shift == 0u ? i : indices[i];
	}
	barrier();

	for (uint item = 0u; item < ITEMS; item++) {
		uint slot = item * THREADS + thread;
		if (tile * TILE + slot < count) {
			sorted_indices[places[item]] = staged[slot];
		}
	}
}
