#[compute]
#version 450

// Collapses the MultiMesh instances past a live count to a point, so that they draw nothing.

layout(local_size_x = 256) in;

layout(set = 0, binding = 0, std430) restrict readonly buffer Counter {
	uint alive[];
};

layout(set = 0, binding = 1, std430) restrict writeonly buffer Instances {
	vec4 rows[];
};

layout(push_constant) uniform Layout {
	uint stride;
	uint transform_rows;
};

void main() {
	uint index = gl_GlobalInvocationID.x;
	if (index >= alive[0]) {
		for (uint row = 0; row < transform_rows; row++) {
			rows[index * stride + row] = vec4(0.0);
		}
	}
}
