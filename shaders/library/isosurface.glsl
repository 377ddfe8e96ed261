#[compute]
#version 450

// Marching cubes. A run of 32 samples along x is one bit each, so empty space is skipped a word at a
// time. A sample owns the three edges and the cell that start at it.

// Eight invocations share a run, so that one chunk fills a GPU.
#define PARTS 8u
#define RUNS_IN_A_GROUP 16u
layout(local_size_x = PARTS * RUNS_IN_A_GROUP) in;
#define PART (gl_LocalInvocationID.x % PARTS)
// The bits of a run that an invocation takes, and those before them.
#define OWN_BITS (0xFu << PART * 4u)
#define EARLIER_BITS ((1u << PART * 4u) - 1u)

#define SIGNS 0u
#define COUNTS 1u
#define VERTICES 2u
#define TRIANGLES 3u
#define TOTALS 4u
layout(constant_id = 0) const uint STEP = SIGNS;

layout(set = 0, binding = 0, std430) readonly buffer Field {
	uint field[];
};

// For each run: its solid samples. Then three words each: its crossed edges along x, y and z. Then
// the number of vertices on those, then its number of triangles, which a scan turns into places.
layout(set = 0, binding = 1, std430) buffer Work {
	uint work[];
};

// The cases of cubes.rs; for VERTICES, the lattice's x values and then its y and z values.
layout(set = 0, binding = 2, std430) readonly buffer Table {
	uint table[];
};
#define CASE_WORDS 6u

// The vertices and the normals; or the indices; or the counters of all three.
layout(set = 0, binding = 3, std430) writeonly buffer First {
	uint first[];
};

layout(set = 0, binding = 4, std430) writeonly buffer Second {
	uint second[];
};

layout(set = 0, binding = 5, std430) writeonly buffer Third {
	uint third[];
};

layout(push_constant) uniform Pass {
	uvec3 size;
	uint margin;
	uvec2 from;
	uvec2 to_first;
	uvec2 to_second;
	// Of vertices, and of triangles.
	uvec2 capacity;
	float level;
};

// The samples within the margin, and the runs that hold them.
uvec3 inner;
uint across;
uint runs;

#define EDGES runs
#define VERTEX_PLACES (runs * 4u)
#define TRIANGLE_PLACES (runs * 7u)

float value_at(uvec3 at) {
	return uintBitsToFloat(field[from.x + ((at.z * size.y + at.y) * size.x + at.x) * from.y]);
}

// These look at the bits, since a driver may assume that no number is NaN.
uint magnitude(float value) {
	return floatBitsToUint(value) & 0x7fffffffu;
}

bool is_finite(float value) {
	return magnitude(value) < 0x7f800000u;
}

bool is_solid(float value) {
	return magnitude(value) <= 0x7f800000u && value < level;
}

// The bits of a run whose sample has another after it along x.
uint with_next(uvec3 start) {
	uint count = inner.x - 1u - start.x;
	return count >= 32u ? ~0u : (1u << count) - 1u;
}

// A run's solid samples, and those one further along x.
uvec2 solid_pairs(uint run, uvec3 start) {
	uint next = start.x + 32u < inner.x ? work[run + 1u] : 0u;
	return uvec2(work[run], work[run] >> 1u | next << 31u);
}

// The solid corners of a run's cells, by corner.
uvec4 near_corners;
uvec4 far_corners;

uint crossed_cells(uint run, uvec3 start) {
	if (start.y + 1u == inner.y || start.z + 1u == inner.z) {
		return 0u;
	}
	uint behind = run + across * inner.y;
	near_corners = uvec4(solid_pairs(run, start), solid_pairs(run + across, start));
	far_corners = uvec4(solid_pairs(behind, start), solid_pairs(behind + across, start));
	uvec4 differing = (near_corners ^ near_corners.x) | (far_corners ^ near_corners.x);
	return (differing.x | differing.y | differing.z | differing.w) & with_next(start);
}

// Where a cell's case starts in the table.
uint case_of(uint bit) {
	uvec4 corners = ((near_corners >> bit & 1u) | (far_corners >> bit & 1u) << 4u) << uvec4(0, 1, 2, 3);
	return (corners.x | corners.y | corners.z | corners.w) * CASE_WORDS;
}

// Neighbouring invocations read neighbouring samples.
uint find_signs(uvec3 start) {
	uint signs = 0u;
	for (uint bit = PART; bit < min(32u, inner.x - start.x); bit += PARTS) {
		signs |= uint(is_solid(value_at(start + margin + uvec3(bit, 0, 0)))) << bit;
	}
	return signs;
}

uint count_triangles(uint cells) {
	uint triangles = 0u;
	for (; cells != 0u; cells &= cells - 1u) {
		triangles += table[case_of(uint(findLSB(cells)))];
	}
	return triangles;
}

void find_edges(uint run, uvec3 start) {
	uvec2 pairs = solid_pairs(run, start);
	uvec3 edges = pairs.x ^ uvec3(
		pairs.y,
		work[start.y + 1u < inner.y ? run + across : run],
		work[start.z + 1u < inner.z ? run + across * inner.y : run]
	);
	edges.x &= with_next(start);
	for (uint axis = 0u; axis < 3u; axis++) {
		uint crossed = axis == 0u ? edges.x : axis == 1u ? edges.y : edges.z;
		work[EDGES + run * 3u + axis] = crossed;
		work[VERTEX_PLACES + run * 3u + axis] = uint(bitCount(crossed));
	}
}

shared uint parts[PARTS * RUNS_IN_A_GROUP];

// The steps whose invocations each find a part of one word.
void survey(uint run, uvec3 start) {
	uint own = 0u;
	if (run < runs) {
		own = STEP == SIGNS ? find_signs(start) : count_triangles(crossed_cells(run, start) & OWN_BITS);
	}
	parts[gl_LocalInvocationID.x] = own;
	barrier();

	if (run < runs && PART == 0u) {
		for (uint part = 1u; part < PARTS; part++) {
			own += parts[gl_LocalInvocationID.x + part];
		}
		work[STEP == SIGNS ? run : TRIANGLE_PLACES + run] = own;
		if (STEP == COUNTS) {
			find_edges(run, start);
		}
	}
}

vec3 gradient(uvec3 at) {
	uvec3 low = max(at, 1u) - 1u;
	uvec3 high = min(at + 1u, size - 1u);
	vec3 rise = vec3(
		value_at(uvec3(high.x, at.yz)) - value_at(uvec3(low.x, at.yz)),
		value_at(uvec3(at.x, high.y, at.z)) - value_at(uvec3(at.x, low.y, at.z)),
		value_at(uvec3(at.xy, high.z)) - value_at(uvec3(at.xy, low.z))
	);
	return rise * mix(vec3(1.0), vec3(0.5), equal(high - low, uvec3(2)));
}

vec3 position_of(uvec3 at) {
	return uintBitsToFloat(uvec3(table[at.x], table[size.x + at.y], table[size.x + size.y + at.z]));
}

void add_vertex(uint place, uvec3 at, bvec3 is_axis) {
	uvec3 other = at + uvec3(is_axis);
	float value = value_at(at);
	float share = (level - value) / (value_at(other) - value);
	share = is_finite(share) ? clamp(share, 0.0, 1.0) : 0.5;
	// Across the edge it is the lattice's own value, so chunks agree on every bit.
	vec3 position = mix(position_of(at), position_of(at) * (1.0 - share) + position_of(other) * share, is_axis);
	vec3 normal = gradient(at) * (1.0 - share) + gradient(other) * share;
	float scale = abs(normal.x) + abs(normal.y) + abs(normal.z);
	bool has_slope = is_finite(scale) && scale > 1e-30;
	normal = has_slope ? normalize(normal / scale) : vec3(is_axis) * (is_solid(value) ? 1.0 : -1.0);
	uvec2 to = uvec2(to_first.x + place * to_first.y, to_second.x + place * to_second.y);
	first[to.x] = floatBitsToUint(position.x);
	first[to.x + 1u] = floatBitsToUint(position.y);
	first[to.x + 2u] = floatBitsToUint(position.z);
	second[to.y] = floatBitsToUint(normal.x);
	second[to.y + 1u] = floatBitsToUint(normal.y);
	second[to.y + 2u] = floatBitsToUint(normal.z);
}

void add_vertices(uint run, uvec3 start) {
	for (uint axis = 0u; axis < 3u; axis++) {
		uint crossed = work[EDGES + run * 3u + axis];
		uint place = work[VERTEX_PLACES + run * 3u + axis] + uint(bitCount(crossed & EARLIER_BITS));
		for (uint edges = crossed & OWN_BITS; edges != 0u; edges &= edges - 1u) {
			add_vertex(place++, start + margin + uvec3(findLSB(edges), 0, 0), equal(uvec3(axis), uvec3(0, 1, 2)));
		}
	}
}

uint vertex_on(uint edge, uint run, uint bit) {
	bit += edge & 1u;
	run += bit / 32u + ((edge >> 1u & 1u) + (edge >> 2u & 1u) * inner.y) * across;
	uint slot = run * 3u + (edge >> 3u & 3u);
	return work[VERTEX_PLACES + slot] + uint(bitCount(work[EDGES + slot] & ((1u << (bit % 32u)) - 1u)));
}

void add_triangles(uint run, uvec3 start) {
	uint crossed = crossed_cells(run, start);
	if ((crossed & OWN_BITS) == 0u) {
		return;
	}
	uint place = (work[TRIANGLE_PLACES + run] - work[TRIANGLE_PLACES] + count_triangles(crossed & EARLIER_BITS)) * 3u;
	for (uint cells = crossed & OWN_BITS; cells != 0u; cells &= cells - 1u) {
		uint bit = uint(findLSB(cells));
		uint entry = case_of(bit);
		for (uint triangle = 1u; triangle <= table[entry]; triangle++) {
			for (uint corner = 0u; corner < 3u; corner++) {
				first[to_first.x + place++ * to_first.y] = vertex_on(table[entry + triangle] >> (corner * 8u), run, bit);
			}
		}
	}
}

void main() {
	inner = size - 2u * margin;
	across = (inner.x + 31u) / 32u;
	runs = across * inner.y * inner.z;
	uint run = gl_GlobalInvocationID.x / PARTS;
	uvec3 start = uvec3(run % across * 32u, run / across % inner.y, run / across / inner.y);
	if (STEP == SIGNS || STEP == COUNTS) {
		survey(run, start);
		return;
	}
	if (run >= runs) {
		return;
	}
	uvec2 totals = uvec2(work[TRIANGLE_PLACES], work[TRIANGLE_PLACES + runs] - work[TRIANGLE_PLACES]);
	bool fits = all(lessThanEqual(totals, capacity));
	if (STEP == VERTICES && fits) {
		add_vertices(run, start);
	} else if (STEP == TRIANGLES && fits) {
		add_triangles(run, start);
	} else if (STEP == TOTALS && gl_GlobalInvocationID.x == 0u) {
		first[0] = fits ? totals.x : 0u;
		second[0] = fits ? totals.x : 0u;
		third[0] = fits ? totals.y * 3u : 0u;
		work[TRIANGLE_PLACES + runs + 1u] = max(totals.x, totals.y);
	}
}
