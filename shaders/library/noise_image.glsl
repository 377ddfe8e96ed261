#[compute]
#version 450

// Turns samples of noise into texels, or into elements of COMPONENTS floats, with the options of NoiseTexture2D.

#ifndef FORMAT
#define FORMAT rgba8
#define IMAGE image2D
#define PLACE ivec2
#endif

layout(local_size_x = 8, local_size_y = 8) in;

layout(constant_id = 0) const bool SEAMLESS = false;
layout(constant_id = 1) const bool NORMALIZED = false;
layout(constant_id = 2) const bool RAMPED = false;
layout(constant_id = 3) const bool NORMAL_MAP = false;
// Whether values stay from -1 to 1, and do not become 0 to 1.
layout(constant_id = 4) const bool SIGNED = false;

layout(set = 0, binding = 0, std430) readonly buffer Samples {
	float samples[];
};

// The least and the greatest sample.
layout(set = 0, binding = 1, std430) readonly buffer Range {
	float range[];
};

layout(set = 0, binding = 2, std430) readonly buffer Ramp {
	vec4 ramp[];
};

#ifdef COMPONENTS
layout(set = 0, binding = 3, std430) restrict writeonly buffer Target {
	float target[];
};
#else
layout(set = 0, binding = 3, FORMAT) uniform restrict writeonly IMAGE target;
#endif

layout(push_constant) uniform Pass {
	uvec3 size;
	float bump_strength;
	// The samples past the size on each axis.
	uvec3 skirt;
	bool inverted;
	uvec2 to;
	uint ramp_steps;
};

float sample_at(uvec3 at) {
	uvec3 sides = size + skirt;
	return samples[(at.z * sides.y + at.y) * sides.x + at.x];
}

float blend_plane(uvec3 near, uvec2 far, vec2 weight) {
	return mix(mix(sample_at(near), sample_at(uvec3(far.x, near.yz)), weight.x),
			mix(sample_at(uvec3(near.x, far.y, near.z)), sample_at(uvec3(far, near.z)), weight.x), weight.y);
}

// The halves change places, so that the edges meet. The skirt fades out over the seam that this
// leaves in the middle.
float seamless_at(uvec3 at) {
	uvec3 half_size = size / 2u;
	uvec3 near = (at + half_size) % size;
	uvec3 past_seam = (at + size - half_size) % size;
	uvec3 far = mix(near, past_seam + 2u * half_size, lessThan(past_seam, skirt));
	vec3 weight = 1.0 - smoothstep(0.1, 0.9, vec3(past_seam) / vec3(max(skirt, 1u)));
	float value = blend_plane(near, far.xy, weight.xy);
	if (far.z != near.z) {
		value = mix(value, blend_plane(uvec3(near.xy, far.z), far.xy, weight.xy), weight.z);
	}
	return value;
}

vec4 color_at(uvec3 at) {
	float value = SEAMLESS ? seamless_at(at) : sample_at(at);
	if (SIGNED) {
		return vec4(vec3(inverted ? -value : value), 1);
	}
	if (NORMALIZED) {
		value = range[1] > range[0] ? (value - range[0]) / (range[1] - range[0]) : 0.0;
	} else {
		value = value * 0.5 + 0.5;
	}
	value = clamp(inverted ? 1.0 - value : value, 0.0, 1.0);
	if (RAMPED) {
		float scaled = value * float(ramp_steps);
		uint below = min(uint(scaled), ramp_steps - 1u);
		return mix(ramp[below], ramp[below + 1u], scaled - float(below));
	}
	return vec4(vec3(value), 1);
}

void main() {
	uvec3 at = gl_GlobalInvocationID;
	if (any(greaterThanEqual(at, size))) {
		return;
	}
	vec4 color = color_at(at);
	if (NORMAL_MAP) {
		vec2 slope = vec2(color.r - color_at(at + uvec3(1, 0, 0)).r, color_at(at + uvec3(0, 1, 0)).r - color.r);
		color = vec4(normalize(vec3(slope * bump_strength, 1)) * 0.5 + 0.5, 1);
	}
#ifdef COMPONENTS
	uint element = (at.z * size.y + at.y) * size.x + at.x;
	for (uint component = 0u; component < COMPONENTS; component++) {
		target[to.x + element * to.y + component] = color[component];
	}
#else
	imageStore(target, PLACE(at), color);
#endif
}
