#[compute]
#version 450

// Five octaves of gradient noise, on a grid 1024 wide.
layout(local_size_x = 8, local_size_y = 8) in;
layout(set = 0, binding = 1, std430) restrict writeonly buffer Results { float results[]; };

float slope(ivec2 cell, vec2 offset) {
	uint h = uint(cell.x) * 73856093u ^ uint(cell.y) * 19349663u;
	h = (h ^ (h >> 15)) * 739982445u;
	return dot(vec2(h >> 24, (h >> 16) & 255u) / 127.5 - 1.0, offset);
}

float noise(vec2 point) {
	ivec2 cell = ivec2(floor(point));
	vec2 f = fract(point);
	vec2 w = f * f * f * (f * (f * 6.0 - 15.0) + 10.0);
	float top = mix(slope(cell, f), slope(cell + ivec2(1, 0), f - vec2(1, 0)), w.x);
	float bottom = mix(slope(cell + ivec2(0, 1), f - vec2(0, 1)), slope(cell + 1, f - 1.0), w.x);
	return mix(top, bottom, w.y);
}

void main() {
	uvec2 at = gl_GlobalInvocationID.xy;
	vec2 point = vec2(at) * 0.01;
	float sum = 0.0;
	float amplitude = 0.5;
	for (int octave = 0; octave < 5; octave++) {
		sum += amplitude * noise(point);
		point *= 2.0;
		amplitude *= 0.5;
	}
	results[at.y * 1024u + at.x] = sum;
}
