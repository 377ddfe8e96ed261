#[compute]
#version 450

// Collapses the MultiMesh instances past a live count to a point, so that they draw nothing, and
// notes how many are left, so that the engine can be told to leave the others out.

layout(local_size_x = 128) in;

layout(set = 0, binding = 0, std430) restrict readonly buffer Counter {
	uint alive[];
};

layout(set = 0, binding = 1, std430) restrict writeonly buffer Instances {
	vec4 rows[];
};

layout(set = 0, binding = 2, std430) restrict writeonly buffer Shown {
	uint shown[];
};

layout(push_constant) uniform Layout {
	uint stride;
	uint transform_rows;
	uint capacity;
	uint most;
};

void main() {
	uint index = gl_GlobalInvocationID.x;
	uint count = min(alive[0], most);
	if (index == 0) {
		shown[0] = count;
	}
	if (index >= count && index < capacity) {
		for (uint row = 0; row < transform_rows; row++) {
			rows[index * stride + row] = vec4(0.0);
		}
	}
}
