#[compute]
#version 450

// Makes the vertices and the indices of a height field that is drawn from the device. They are those
// that `height_field.rs` makes of one that is read back.

layout(local_size_x = 128) in;

layout(set = 0, binding = 0, std430) readonly buffer Heights {
	float heights[];
};

layout(set = 0, binding = 1, std430) readonly buffer Colors {
	float colors[];
};

layout(set = 0, binding = 2, std430) restrict writeonly buffer Vertices {
	float vertices[];
};

layout(set = 0, binding = 3, std430) restrict writeonly buffer Indices {
	uint indices[];
};

layout(push_constant) uniform Pass {
	uvec2 from_heights;
	uvec2 from_colors;
	// Of the samples, with the margin.
	uvec2 size;
	uint margin;
	uint vertex_count;
	uint color_components;
	float spacing;
	float skirt;
};

// The words of a vertex: its position, its normal, its texture coordinates and its colour.
#define STRIDE 12u

float height_at(uint x, uint z) {
	return heights[from_heights.x + (x + z * size.x) * from_heights.y];
}

// The places round the edge, clockwise from the origin as seen from above.
uvec2 on_edge(uint turn, uvec2 cells) {
	uint half_way = cells.x + cells.y;
	uint along = turn % half_way;
	uvec2 at = uvec2(min(along, cells.x), along - min(along, cells.x));
	return turn < half_way ? at : cells - at;
}

// Two triangles, which share the second and the third corner.
void add_quad(uint quad, uvec4 corners) {
	indices[quad * 6u] = corners.x;
	indices[quad * 6u + 1u] = corners.y;
	indices[quad * 6u + 2u] = corners.z;
	indices[quad * 6u + 3u] = corners.y;
	indices[quad * 6u + 4u] = corners.w;
	indices[quad * 6u + 5u] = corners.z;
}

void main() {
	uint me = gl_GlobalInvocationID.x;
	if (me >= vertex_count) {
		return;
	}
	uvec2 inner = size - 2u * margin;
	uvec2 cells = inner - 1u;
	uint top = inner.x * inner.y;
	uvec2 at = uvec2(me % inner.x, me / inner.x);
	if (me >= top) {
		uint next = (me - top + 1u) % (vertex_count - top);
		uvec2 ahead = on_edge(next, cells);
		at = on_edge(me - top, cells);
		add_quad(cells.x * cells.y + me - top, uvec4(at.x + at.y * inner.x, me, ahead.x + ahead.y * inner.x, top + next));
	} else if (all(lessThan(at, cells))) {
		add_quad(at.x + at.y * cells.x, me + uvec4(0, 1, inner.x, inner.x + 1u));
	}

	uvec2 own = at + margin;
	uvec2 low = max(own, 1u) - 1u;
	uvec2 high = min(own + 1u, size - 1u);
	vec2 fall = vec2(height_at(low.x, own.y) - height_at(high.x, own.y), height_at(own.x, low.y) - height_at(own.x, high.y));
	fall /= vec2(high - low) * spacing;
	vec2 uv = vec2(at) / vec2(cells);
	uint first = me * STRIDE;
	vertices[first] = float(at.x) * spacing;
	vertices[first + 1u] = height_at(own.x, own.y) - (me >= top ? skirt : 0.0);
	vertices[first + 2u] = float(at.y) * spacing;
	vertices[first + 3u] = fall.x;
	vertices[first + 4u] = 1.0;
	vertices[first + 5u] = fall.y;
	vertices[first + 6u] = uv.x;
	vertices[first + 7u] = uv.y;
	for (uint i = 0u; i < color_components; i++) {
		vertices[first + 8u + i] = colors[from_colors.x + (own.x + own.y * size.x) * from_colors.y + i];
	}
}
