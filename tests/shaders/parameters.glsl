#[compute]
#version 450

layout(local_size_x = 1) in;

layout(constant_id = 0) const int STEPS = 7;
layout(constant_id = 1) const float GAIN = 1.5;
layout(constant_id = 4) const bool FLIP = false;

layout(set = 0, binding = 0, std430) writeonly buffer Seen {
	float seen[];
};

layout(set = 0, binding = 1, std140) uniform Look {
	vec4 tint;
	float weights[2];
	float scale;
} look;

// Never stored to, although it does not say readonly.
layout(set = 1, binding = 0, std430) buffer Rules {
	float scale;
	int limit;
} rules;

layout(push_constant) uniform Push {
	vec2 offset;
	bool active_now;
	uint seed;
	float rate;
} push;

void main() {
	float values[] = {
		float(STEPS), GAIN, float(FLIP), look.tint.b, look.weights[1], look.scale, rules.scale,
		float(rules.limit), push.offset.y, float(push.active_now), float(push.seed), push.rate
	};
	seen[gl_GlobalInvocationID.x] = values[gl_GlobalInvocationID.x];
}
