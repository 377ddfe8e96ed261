#[compute]
#version 450

// Lays a mesh out in a texture for mesh.gdshaderinc: a header, a texel of indices for each
// triangle, and then two or three texels for each vertex. A fixed number of invocations go
// through what is alive, however large the capacity is.

layout(local_size_x = 128) in;

layout(constant_id = 0) const bool IS_HEADER = false;

layout(set = 0, binding = 0, std430) readonly buffer VertexCounter {
	uint vertex_counter[];
};

layout(set = 0, binding = 1, std430) readonly buffer IndexCounter {
	uint index_counter[];
};

layout(set = 0, binding = 2, std430) readonly buffer Vertices {
	float vertices[];
};

layout(set = 0, binding = 3, std430) readonly buffer Normals {
	float normals[];
};

layout(set = 0, binding = 4, std430) readonly buffer Colors {
	float colors[];
};

layout(set = 0, binding = 5, std430) readonly buffer Uvs {
	float uvs[];
};

layout(set = 0, binding = 6, std430) readonly buffer Indices {
	uint indices[];
};

layout(set = 0, binding = 7, std430) buffer Status {
	uint drawn_count;
	uint vertex_total;
	uint index_total;
	uint has_stray_index;
	uint stray_index;
};

layout(set = 0, binding = 8, rgba32f) uniform restrict writeonly image2D data;

// Where each input's elements lie, in words: the first, and the stride, which is 0 if it is absent.
layout(push_constant) uniform Pass {
	uvec2 from_vertices;
	uvec2 from_normals;
	uvec2 from_colors;
	uvec2 from_uvs;
	uvec2 from_indices;
	// Of vertices, and of indices.
	uvec2 capacity;
	uint invocations;
	bool has_alpha;
};

#define WIDTH 2048u
#define VEC3(array, from, i) vec3(array[from.x + i * from.y], array[from.x + i * from.y + 1u], array[from.x + i * from.y + 2u])

void store(uint texel, vec4 value) {
	imageStore(data, ivec2(texel % WIDTH, texel / WIDTH), value);
}

uint index_at(uint place) {
	return from_indices.y == 0u ? place : indices[from_indices.x + place * from_indices.y];
}

void main() {
	uint vertex_count = min(vertex_counter[0], capacity.x);
	uint index_count = min(index_counter[0], capacity.y);
	uint triangle_count = index_count / 3u;
	uint texels = from_colors.y == 0u ? 2u : 3u;
	uint me = gl_GlobalInvocationID.x;
	if (IS_HEADER) {
		if (me == 0u) {
			store(0u, vec4(1u + triangle_count, texels, from_normals.y, 0));
			drawn_count = triangle_count * 3u;
			vertex_total = vertex_count;
			index_total = index_count;
			has_stray_index = 0u;
			stray_index = 0u;
		}
		return;
	}
	for (uint i = me; i < triangle_count; i += invocations) {
		uvec3 corners = uvec3(index_at(i * 3u), index_at(i * 3u + 1u), index_at(i * 3u + 2u));
		uint highest = max(corners.x, max(corners.y, corners.z));
		if (highest >= vertex_count) {
			has_stray_index = 1u;
			atomicMax(stray_index, highest);
			corners = uvec3(0);
		}
		store(1u + i, vec4(corners, 0));
	}
	for (uint i = me; i < vertex_count; i += invocations) {
		uint first = 1u + triangle_count + i * texels;
		vec2 uv = vec2(0);
		if (from_uvs.y != 0u) {
			uv = vec2(uvs[from_uvs.x + i * from_uvs.y], uvs[from_uvs.x + i * from_uvs.y + 1u]);
		}
		store(first, vec4(VEC3(vertices, from_vertices, i), uv.x));
		store(first + 1u, vec4(from_normals.y == 0u ? vec3(0) : VEC3(normals, from_normals, i), uv.y));
		if (from_colors.y != 0u) {
			float alpha = has_alpha ? colors[from_colors.x + i * from_colors.y + 3u] : 1.0;
			store(first + 2u, clamp(vec4(VEC3(colors, from_colors, i), alpha), 0.0, 1.0));
		}
	}
}
