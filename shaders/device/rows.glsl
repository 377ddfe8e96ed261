#[compute]
#version 450

// Moves one field of every element between a buffer and a copy that has no gaps.

layout(local_size_x = 256) in;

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
} rows;

void main() {
	uint invocations = gl_NumWorkGroups.x * gl_WorkGroupSize.x;
	for (uint i = gl_GlobalInvocationID.x; i < rows.words; i += invocations) {
		uint at = rows.offset + i / rows.width * rows.stride + i % rows.width;
		if (rows.gather) {
			tight[i] = spread[at];
		} else {
			spread[at] = tight[i];
		}
	}
}
