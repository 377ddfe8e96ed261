#[compute]
#version 450

layout(local_size_x = 8, local_size_y = 8) in;

// Alpha is the scent, and the colour shows it.
layout(set = 0, binding = 0, rgba16f) uniform restrict readonly image2D trail_previous;
layout(set = 0, binding = 1, rgba16f) uniform restrict writeonly image2D trail;

layout(push_constant) uniform Parameters {
	float fade;
};

void main() {
	ivec2 at = ivec2(gl_GlobalInvocationID.xy);
	ivec2 size = imageSize(trail);
	float scent = 0.0;
	for (int y = -1; y <= 1; y++) {
		for (int x = -1; x <= 1; x++) {
			scent += imageLoad(trail_previous, (at + ivec2(x, y) + size) % size).a;
		}
	}
	scent = mix(imageLoad(trail_previous, at).a, scent / 9.0, 0.3) * (1.0 - fade);
	vec3 glow = scent * vec3(0.0, 0.5, 1.5 / (1.0 + scent * 2.0)) + scent * scent * vec3(0.5, 0.04, 0.0);
	imageStore(trail, at, vec4(1.0 - exp(-glow), scent));
}
