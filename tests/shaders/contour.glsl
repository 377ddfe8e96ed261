#[compute]
#version 450

// As in marching cubes, each cell appends a vertex for every edge that the surface crosses.
layout(local_size_x = 4, local_size_y = 4, local_size_z = 4) in;

layout(set = 0, binding = 0, std430) writeonly buffer Vertices { vec3 vertices[]; };
layout(set = 0, binding = 1, std430) buffer Used { uint used[]; };

layout(push_constant) uniform Parameters {
	float radius;
};

bool inside(vec3 point) {
	return dot(point - 4.0, point - 4.0) < radius * radius;
}

void main() {
	vec3 corner = vec3(gl_GlobalInvocationID);
	for (int axis = 0; axis < 3; axis++) {
		vec3 edge = vec3(axis == 0, axis == 1, axis == 2);
		if (inside(corner) != inside(corner + edge)) {
			uint slot = atomicAdd(used[0], 1u);
			if (slot < vertices.length()) {
				vertices[slot] = corner + edge * 0.5;
			}
		}
	}
}
