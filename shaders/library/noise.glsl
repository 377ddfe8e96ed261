#[compute]
#version 450

// Samples noise on a lattice, x fastest. Each invocation takes a strip of one column.

layout(local_size_x = 32) in;
#define ROWS 8u

layout(constant_id = 0) const bool IS_3D = false;
layout(constant_id = 1) const int NOISE_TYPE = 0;
layout(constant_id = 2) const int FRACTAL_TYPE = 0;
layout(constant_id = 3) const int DISTANCE_FUNCTION = 0;
layout(constant_id = 4) const int RETURN_TYPE = 0;
layout(constant_id = 5) const bool WARP_ENABLED = false;
layout(constant_id = 6) const int WARP_TYPE = 0;
layout(constant_id = 7) const int WARP_FRACTAL_TYPE = 0;
layout(constant_id = 8) const bool WEIGHTED = false;
layout(constant_id = 9) const bool PERIODIC = false;

// The include's tables. Drivers differ widely in how well they index a constant array.
layout(set = 0, binding = 0, std430) restrict readonly buffer Vectors {
	vec2 vectors_2d[256];
	vec4 vectors_3d[];
};
#define NOISE_VECTOR_2D(i) vectors_2d[i]
#define NOISE_VECTOR_3D(i) vectors_3d[i].xyz
#include "../include/noise.glslinc"

// The lattice's x values, then its y and z values.
layout(set = 0, binding = 1, std430) restrict readonly buffer Coordinates {
	float coordinates[];
};

layout(set = 0, binding = 2, std430) restrict writeonly buffer Target {
	float target[];
};

layout(push_constant) uniform Pass {
	uvec3 size;
	int seed;
	vec3 offset;
	float frequency;
	uvec2 to;
	vec2 scales;
	int octaves;
	float lacunarity;
	float gain;
	float weighted_strength;
	float ping_pong_strength;
	float jitter;
	float warp_amplitude;
	float warp_frequency;
	int warp_octaves;
	float warp_lacunarity;
	float warp_gain;
	vec3 period;
};

float y_of(uint row) {
	return coordinates[size.x + min(gl_WorkGroupID.y * ROWS + row, size.y - 1u)];
}

void store(uint row, float value) {
	uvec3 at = uvec3(gl_GlobalInvocationID.x, gl_WorkGroupID.y * ROWS + row, gl_WorkGroupID.z);
	if (at.y < size.y) {
		target[to.x + ((at.z * size.y + at.y) * size.x + at.x) * to.y] = value;
	}
}

const bool IS_CONTEST = RETURN_TYPE == NOISE_RETURN_CELL_VALUE;

// What the samples of a column have in common while they stay in one cell. As an argument it would
// be copied for each call.
struct Cell {
	// For Perlin noise, the value and the slope along y at the upper and at the lower edge.
	vec2 edges[2];
	// For one layer of cellular noise, what x and z add to each point's distance, and its shift along y.
	// In a contest for the cell's value, the first is the way along x itself.
	vec2 points[9];
	int hashes[9];
} cell;

vec2 perlin_edge(int octave_seed, ivec3 at, vec3 within) {
	if (!IS_3D) {
		return noise_gradient(octave_seed, at.xy * NOISE_PRIMES.xy) * vec2(within.x, 1);
	}
	int hash = noise_hash(octave_seed, at * NOISE_PRIMES);
	hash ^= hash >> 15;
	return vec2(noise_slope(hash, within), noise_slope(hash, vec3(0, 1, 0)));
}

void enter_perlin_cell(int octave_seed, vec2 across, int y) {
	ivec2 corner = noise_floor(across);
	vec3 within = vec3(across - vec2(corner), 0).xzy;
	vec3 t = noise_quintic(within);
	for (int i = 0; i < 2; i++) {
		ivec3 at = ivec3(corner.x, y + i, corner.y);
		vec2 edge = mix(perlin_edge(octave_seed, at, within),
				perlin_edge(octave_seed, at + ivec3(1, 0, 0), within - vec3(1, 0, 0)), t.x);
		if (IS_3D) {
			edge = mix(edge, mix(perlin_edge(octave_seed, at + ivec3(0, 0, 1), within - vec3(0, 0, 1)),
					perlin_edge(octave_seed, at + ivec3(1, 0, 1), within - vec3(1, 0, 1)), t.x), t.z);
		}
		cell.edges[i] = edge * (IS_3D ? NOISE_PERLIN_SCALE_3D : NOISE_PERLIN_SCALE);
	}
}

void enter_layer(int octave_seed, vec2 across, int y, int layer) {
	ivec2 middle = noise_round(across.xyx).xy;
	for (int i = 0; i < 9; i++) {
		ivec3 at = ivec3(middle.x + i / 3, y + i % 3, middle.y + layer) - 1;
		int hash = IS_3D ? noise_hash(octave_seed, at * NOISE_PRIMES) : noise_hash(octave_seed, at.xy * NOISE_PRIMES.xy);
		if (IS_CONTEST) {
			precise vec2 point = NOISE_VECTOR_2D(hash >> 1 & 255) * (NOISE_JITTER_2D * jitter);
			point.x += float(at.x) - across.x;
			cell.points[i] = point;
			cell.hashes[i] = hash;
		} else {
			vec3 shift = IS_3D ? NOISE_VECTOR_3D(hash >> 2 & 255) * (NOISE_JITTER_3D * jitter) :
					vec3(NOISE_VECTOR_2D(hash >> 1 & 255), 0) * (NOISE_JITTER_2D * jitter);
			vec2 way = (vec2(at.xz) - across) + shift.xz;
			float apart = noise_leg(way.x, DISTANCE_FUNCTION) + (IS_3D ? noise_leg(way.y, DISTANCE_FUNCTION) : 0.0);
			cell.points[i] = vec2(apart, shift.y);
		}
	}
}

void meet_layer(vec3 downs, inout vec2 nearest, inout int hash) {
	for (int i = 0; i < 9; i++) {
		vec2 point = cell.points[i];
		if (IS_CONTEST) {
			precise float down = downs[i % 3] + point.y;
			noise_meet_point(vec3(point.x, down, 0), cell.hashes[i], DISTANCE_FUNCTION, nearest, hash);
		} else {
			noise_meet(point.x + noise_leg(downs[i % 3] + point.y, DISTANCE_FUNCTION), nearest);
		}
	}
}

// One octave for each row. Where cells are upright, a whole workgroup enters the next one at the same
// row, and until then hashes nothing.
float ys[ROWS];
float values[ROWS];

void sample_perlin(int octave_seed, vec2 across) {
	int entered = 0;
	for (uint row = 0u; row < ROWS; row++) {
		int y = noise_floor(vec2(ys[row])).x;
		if (row == 0u || y != entered) {
			enter_perlin_cell(octave_seed, across, y);
			entered = y;
		}
		float within = ys[row] - float(y);
		float upper = cell.edges[0].x + cell.edges[0].y * within;
		float lower = cell.edges[1].x + cell.edges[1].y * (within - 1.0);
		values[row] = upper + (lower - upper) * noise_quintic(vec3(within)).x;
	}
}

// Layer by layer, since all 27 points at once would take half of a GPU's registers.
void sample_cellular(int octave_seed, vec2 across) {
	vec2 nearest[ROWS];
	for (uint row = 0u; row < ROWS; row++) {
		nearest[row] = vec2(1e10);
	}
	for (int layer = 0; layer < (IS_3D ? 3 : 1); layer++) {
		int entered = 0;
		for (uint row = 0u; row < ROWS; row++) {
			int y = noise_round(vec3(ys[row])).x;
			if (row == 0u || y != entered) {
				enter_layer(octave_seed, across, y, layer);
				entered = y;
			}
			int hash = 0;
			meet_layer(vec3(y + ivec3(-1, 0, 1)) - ys[row], nearest[row], hash);
			if (!IS_3D) {
				values[row] = noise_cell_result(nearest[row], hash, DISTANCE_FUNCTION, RETURN_TYPE);
			}
		}
	}
	for (uint row = 0u; row < (IS_3D ? ROWS : 0u); row++) {
		values[row] = noise_cell_result(nearest[row], 0, DISTANCE_FUNCTION, RETURN_TYPE);
	}
}

// As noise_sample() for each row.
void sample_upright(Noise noise, vec2 column) {
	bool is_fractal = FRACTAL_TYPE != NOISE_FRACTAL_NONE;
	vec2 across = (column + offset.xz) * frequency;
	float sums[ROWS];
	float amplitudes[ROWS];
	for (uint row = 0u; row < ROWS; row++) {
		ys[row] = (y_of(row) + offset.y) * frequency;
		sums[row] = 0.0;
		amplitudes[row] = is_fractal ? scales.x : 1.0;
	}
	for (int octave = 0; octave < (is_fractal ? octaves : 1); octave++) {
		if (NOISE_TYPE == NOISE_PERLIN) {
			sample_perlin(seed + octave, across);
		} else {
			sample_cellular(seed + octave, across);
		}
		for (uint row = 0u; row < ROWS; row++) {
			vec2 folded = noise_fold(noise, values[row], IS_3D ? 3e38 : 1.0);
			sums[row] += folded.x * amplitudes[row];
			amplitudes[row] *= mix(1.0, folded.y, noise.fractal_weighted_strength) * gain;
			ys[row] *= lacunarity;
		}
		across *= lacunarity;
	}
	for (uint row = 0u; row < ROWS; row++) {
		store(row, sums[row]);
	}
}

void main() {
	if (gl_GlobalInvocationID.x >= size.x) {
		return;
	}
	Noise noise = Noise(NOISE_TYPE, seed, frequency, offset,
			FRACTAL_TYPE, octaves, lacunarity, gain, WEIGHTED ? weighted_strength : 0.0, ping_pong_strength,
			DISTANCE_FUNCTION, jitter, RETURN_TYPE,
			WARP_ENABLED, WARP_TYPE, warp_amplitude, warp_frequency,
			WARP_FRACTAL_TYPE, warp_octaves, warp_lacunarity, warp_gain, PERIODIC ? period : vec3(0));
	float x = coordinates[gl_GlobalInvocationID.x];
	float z = coordinates[size.x + size.y + gl_WorkGroupID.z];
	// In 3D, finding the nearest of 27 points for a whole column at once needs more registers than a GPU has.
	if (!WARP_ENABLED && !PERIODIC && (NOISE_TYPE == NOISE_PERLIN || NOISE_TYPE == NOISE_CELLULAR && !(IS_3D && IS_CONTEST))) {
		sample_upright(noise, vec2(x, z));
		return;
	}
	uint rows = min(size.y - gl_WorkGroupID.y * ROWS, ROWS);
	for (uint row = 0u; row < rows; row++) {
		vec3 position = vec3(x, y_of(row), z);
		store(row, IS_3D ? noise_sample(noise, position, scales) : noise_sample(noise, position.xy, scales));
	}
}
