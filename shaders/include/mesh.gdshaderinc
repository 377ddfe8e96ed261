// Lets a spatial shader draw a ComputeMesh in MODE_ON_DEVICE. Start its vertex() with
//
//     COMPUTE_MESH_VERTEX;
//
// which sets VERTEX, NORMAL, UV and COLOR. On any other mesh it changes nothing.

// The add-on fills this.
uniform highp sampler2D compute_mesh_data : hint_default_transparent, filter_nearest, repeat_disable;

struct ComputeMeshVertex {
	vec3 position;
	vec3 normal;
	vec2 uv;
	vec4 color;
};

vec4 compute_mesh_texel(int index) {
	return texelFetch(compute_mesh_data, ivec2(index % 2048, index / 2048), 0);
}

ComputeMeshVertex compute_mesh_vertex(int id, ComputeMeshVertex own) {
	// The first vertex's texel, the texels of each, and whether there are normals.
	ivec4 header = ivec4(compute_mesh_texel(0));
	if (header.x == 0) {
		return own;
	}
	ivec3 corners = header.x + ivec3(compute_mesh_texel(1 + id / 3).xyz) * header.y;
	int first = id % 3 == 0 ? corners.x : (id % 3 == 1 ? corners.y : corners.z);
	vec4 position = compute_mesh_texel(first);
	vec4 normal = compute_mesh_texel(first + 1);
	if (header.z == 0) {
		vec3 start = compute_mesh_texel(corners.x).xyz;
		normal.xyz = cross(compute_mesh_texel(corners.z).xyz - start, compute_mesh_texel(corners.y).xyz - start);
	}
	vec4 color = header.y == 3 ? compute_mesh_texel(first + 2) : vec4(1.0);
	return ComputeMeshVertex(position.xyz, normalize(normal.xyz), vec2(position.w, normal.w), color);
}

#define COMPUTE_MESH_VERTEX \
	ComputeMeshVertex compute_mesh = compute_mesh_vertex(VERTEX_ID, ComputeMeshVertex(VERTEX, NORMAL, UV, COLOR)); \
	VERTEX = compute_mesh.position; \
	NORMAL = compute_mesh.normal; \
	UV = compute_mesh.uv; \
	COLOR = compute_mesh.color
