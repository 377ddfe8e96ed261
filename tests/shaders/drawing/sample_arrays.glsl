#[compute]
#version 450

layout(local_size_x = 1) in;

layout(set = 0, binding = 0) uniform sampler2D combined[3];
layout(set = 0, binding = 1) uniform texture2D separate[2];
layout(set = 1, binding = 0) uniform sampler lookup;

layout(set = 1, binding = 1, std430) restrict writeonly buffer Colors {
	vec4 colors[5];
};

void main() {
	colors[0] = textureLod(combined[0], vec2(0.25), 0.0);
	colors[1] = textureLod(combined[1], vec2(0.25), 0.0);
	colors[2] = textureLod(combined[2], vec2(0.25), 0.0);
	colors[3] = textureLod(sampler2D(separate[0], lookup), vec2(1.25), 0.0);
	colors[4] = textureLod(sampler2D(separate[1], lookup), vec2(1.25), 0.0);
}
