#[compute]
#version 450

// Gives new members to each live element whose key is among those of a table.

#include "tile.glslinc"

layout(set = 0, binding = 1, std430) restrict buffer Elements {
	uint elements[];
};

// The keys in rising order, an element whose bits say which are set, and an element for each key.
layout(set = 0, binding = 2, std430) restrict readonly buffer Table {
	uint table[];
};

layout(push_constant) uniform Pass {
	uvec2 whole;
	uvec2 keyed;
	uint capacity;
	uint keys;
	// The bits that tell a number from zero; for floats, all but the sign.
	uint magnitude;
};

void main() {
	uint i = gl_GlobalInvocationID.x;
	if (i >= live_count(capacity)) {
		return;
	}
	uint key = elements[word_of(keyed, i)];
	key = (key & magnitude) == 0u ? 0u : key;
	uint row = 0u;
	for (uint left = keys; left > 1u; left -= left / 2u) {
		row += table[row + left / 2u] <= key ? left / 2u : 0u;
	}
	if (table[row] != key) {
		return;
	}
	for (uint word = 0u; word < whole.y; word++) {
		uint mask = table[keys + word];
		uint place = word_of(whole, i) + word;
		elements[place] = (elements[place] & ~mask) | table[keys + (row + 1u) * whole.y + word];
	}
}
