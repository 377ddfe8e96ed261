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

// What the samples of a column have in common while they stay in one cell. As an argument it would
// be copied for each call.
struct Cell {
	// For Perlin noise, the value and the slope along y at the upper and at the lower edge.
	vec2 edges[2];
	// For cellular noise, each point's way along x, its shift along y, and its hash.
	vec2 points[9];
	int hashes[9];
} cell;

void enter_cell(int octave_seed, float x, int y) {
	if (NOISE_TYPE == NOISE_PERLIN) {
		int left = noise_floor(vec2(x)).x;
		float within = x - float(left);
		float t = noise_quintic(vec3(within)).x;
		for (int i = 0; i < 2; i++) {
			vec2 near = noise_gradient(octave_seed, ivec2(left, y + i) * NOISE_PRIMES.xy);
			vec2 far = noise_gradient(octave_seed, ivec2(left + 1, y + i) * NOISE_PRIMES.xy);
			cell.edges[i] = mix(near * vec2(within, 1), far * vec2(within - 1.0, 1), t) * NOISE_PERLIN_SCALE;
		}
		return;
	}
	int middle = noise_round(vec3(x)).x;
	for (int i = 0; i < 9; i++) {
		ivec2 at = ivec2(middle + i / 3, y + i % 3) - 1;
		cell.hashes[i] = noise_hash(octave_seed, at * NOISE_PRIMES.xy);
		precise vec2 point = NOISE_VECTOR_2D(cell.hashes[i] >> 1 & 255) * (NOISE_JITTER_2D * jitter);
		point.x += float(at.x) - x;
		cell.points[i] = point;
	}
}

float value_in(int cell_y, float y) {
	if (NOISE_TYPE == NOISE_PERLIN) {
		float within = y - float(cell_y);
		float upper = cell.edges[0].x + cell.edges[0].y * within;
		float lower = cell.edges[1].x + cell.edges[1].y * (within - 1.0);
		return upper + (lower - upper) * noise_quintic(vec3(within)).x;
	}
	vec2 nearest = vec2(1e10);
	int hash = 0;
	for (int i = 0; i < 9; i++) {
		precise float down = (float(cell_y + i % 3 - 1) - y) + cell.points[i].y;
		noise_meet_point(vec3(cell.points[i].x, down, 0), cell.hashes[i], DISTANCE_FUNCTION, nearest, hash);
	}
	return noise_cell_result(nearest, hash, DISTANCE_FUNCTION, RETURN_TYPE);
}

// As noise_sample() for each row. Where cells are upright, a whole workgroup enters the next one at
// the same row, and until then hashes nothing.
void sample_upright(Noise noise, float column) {
	bool is_fractal = FRACTAL_TYPE != NOISE_FRACTAL_NONE;
	precise float x = (column + offset.x) * frequency;
	precise float ys[ROWS];
	float sums[ROWS];
	float amplitudes[ROWS];
	for (uint row = 0u; row < ROWS; row++) {
		ys[row] = (y_of(row) + offset.y) * frequency;
		sums[row] = 0.0;
		amplitudes[row] = is_fractal ? scales.x : 1.0;
	}
	for (int octave = 0; octave < (is_fractal ? octaves : 1); octave++) {
		int entered = 0;
		for (uint row = 0u; row < ROWS; row++) {
			int y = NOISE_TYPE == NOISE_PERLIN ? noise_floor(vec2(ys[row])).x : noise_round(vec3(ys[row])).x;
			if (row == 0u || y != entered) {
				enter_cell(seed + octave, x, y);
				entered = y;
			}
			vec2 folded = noise_fold(noise, value_in(y, ys[row]), 1.0);
			sums[row] += folded.x * amplitudes[row];
			amplitudes[row] *= mix(1.0, folded.y, noise.fractal_weighted_strength) * gain;
			ys[row] *= lacunarity;
		}
		x *= lacunarity;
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
			WARP_FRACTAL_TYPE, warp_octaves, warp_lacunarity, warp_gain);
	float x = coordinates[gl_GlobalInvocationID.x];
	if (!IS_3D && !WARP_ENABLED && (NOISE_TYPE == NOISE_PERLIN || NOISE_TYPE == NOISE_CELLULAR)) {
		sample_upright(noise, x);
		return;
	}
	float z = coordinates[size.x + size.y + gl_WorkGroupID.z];
	uint rows = min(size.y - gl_WorkGroupID.y * ROWS, ROWS);
	for (uint row = 0u; row < rows; row++) {
		vec3 position = vec3(x, y_of(row), z);
		store(row, IS_3D ? noise_sample(noise, position, scales) : noise_sample(noise, position.xy, scales));
	}
}
