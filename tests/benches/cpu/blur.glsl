#[compute]
#version 450

// A 5 x 5 tent filter.
layout(local_size_x = 8, local_size_y = 8) in;
layout(set = 0, binding = 0, rgba32f) uniform restrict readonly image2D source;
layout(set = 0, binding = 1, rgba32f) uniform restrict writeonly image2D results;

void main() {
	ivec2 at = ivec2(gl_GlobalInvocationID.xy);
	ivec2 last = imageSize(source) - 1;
	vec4 sum = vec4(0.0);
	for (int y = -2; y <= 2; y++) {
		for (int x = -2; x <= 2; x++) {
			float weight = float((3 - abs(x)) * (3 - abs(y)));
			sum += imageLoad(source, clamp(at + ivec2(x, y), ivec2(0), last)) * weight;
		}
	}
	imageStore(results, at, sum / 81.0);
}
