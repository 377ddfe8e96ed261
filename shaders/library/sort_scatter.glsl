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

#define TALLY_WORDS 8u

// A 16-bit count for each digit.
struct Tally {
	uvec4 low;
	uvec4 high;
};

// Eight 4-bit counts as 16-bit ones.
uvec4 widen(uint counts) {
	uvec4 pairs = uvec4(counts) >> uvec4(0, 8, 16, 24);
	return pairs & 0xFu | (pairs & 0xF0u) << 12;
}

void tally_add(inout Tally tally, uint digit) {
	uvec4 one = uvec4((digit & 1u) == 0u ? 1u : 0x10000u);
	uvec4 word = uvec4(digit >> 1);
	tally.low += mix(uvec4(0), one, equal(word, uvec4(0, 1, 2, 3)));
	tally.high += mix(uvec4(0), one, equal(word, uvec4(4, 5, 6, 7)));
}

uint tally_get(Tally tally, uint digit) {
	uvec4 four = mix(tally.low, tally.high, bvec4(digit >= 8u));
	uvec2 two = mix(four.xy, four.zw, bvec2((digit & 4u) != 0u));
	uint word = mix(two.x, two.y, (digit & 2u) != 0u);
	return mix(word & 0xFFFFu, word >> 16, (digit & 1u) != 0u);
}

// By word, then by invocation or segment.
shared uint thread_tallies[PADDED(TALLY_WORDS * THREADS)];
shared uint segment_tallies[TALLY_WORDS * SEGMENTS];

void share_tally(Tally tally, uint thread) {
	for (uint word = 0u; word < 4u; word++) {
		thread_tallies[PADDED(word * THREADS + thread)] = tally.low[word];
		thread_tallies[PADDED((word + 4u) * THREADS + thread)] = tally.high[word];
	}
}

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
	// Four bits for each digit, which count it, and for each key, which count its digit before it.
	uvec2 counts = uvec2(0), ranks = uvec2(0);
	uint digit;
	for (uint item = 0u; item < ITEMS; item++) {
		own[item] = keys[word_of(from, min(run + item, count - 1u))];
		digit = digit_of(own[item]);
		digit = run + item < count ? digit : DIGITS - 1u;
		uint bit = (digit & 7u) * 4u;
		ranks[item >> 3] |= (mix(counts.x, counts.y, digit >= 8u) >> bit & 15u) << (item & 7u) * 4u;
		// The sixteenth key could overflow them, so it is counted once they are wider.
		if (item < ITEMS - 1u) {
			counts += mix(uvec2(1u << bit, 0), uvec2(0, 1u << bit), bvec2(digit >= 8u));
		}
	}
	Tally tally = Tally(widen(counts.x), widen(counts.y));
	tally_add(tally, digit);
	find_slots(tally, thread, tile);

	for (uint item = 0u; item < ITEMS; item++) {
		digit = digit_of(own[item]);
		digit = run + item < count ? digit : DIGITS - 1u;
		uint slot = tally_get(tally, digit) + (ranks[item >> 3] >> (item & 7u) * 4u & 15u);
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
