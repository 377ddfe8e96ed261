#[compute]
#version 450

// Moves one field of every element between a buffer and a copy that has no gaps.

layout(local_size_x = 128) in;

layout(set = 0, binding = 0, std430) restrict buffer Spread {
	uint spread[];
};

layout(set = 0, binding = 1, std430) restrict buffer Tight {
	uint tight[];
};

// In words.
layout(push_constant) uniform Rows {
	uint offset;
	uint width;
	uint stride;
	uint words;
	bool gather;
	// Direct3D 12 has no gl_NumWorkGroups before Godot 4.7.
	uint invocations;
} rows;

void main() {
	for (uint i = gl_GlobalInvocationID.x; i < rows.words; i += rows.invocations) {
		uint at = rows.offset + i / rows.width * rows.stride + i % rows.width;
		if (rows.gather) {
			tight[i] = spread[at];
		} else {
			spread[at] = tight[i];
		}
	}
}
