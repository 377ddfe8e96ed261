#[versions]

bright = "#define SOURCE screen_texture\n#define TARGET temp_half\n#define PICKS_BRIGHT";
down_1 = "#define SOURCE temp_half\n#define TARGET temp_quarter";
down_2 = "#define SOURCE temp_quarter\n#define TARGET temp_eighth";
down_3 = "#define SOURCE temp_eighth\n#define TARGET temp_sixteenth";
up_3 = "#define SOURCE temp_sixteenth\n#define TARGET temp_eighth\n#define ADDS";
up_2 = "#define SOURCE temp_eighth\n#define TARGET temp_quarter\n#define ADDS";
up_1 = "#define SOURCE temp_quarter\n#define TARGET temp_half\n#define ADDS";
add = "#define SOURCE temp_half\n#define TARGET color_image\n#define ADDS";

#[compute]
#version 450

// Bloom: the bright parts are blurred down to ever smaller textures, and each is added to the next
// larger one on the way back. Each version is one effect, whose resolution_scale is its target's.

#VERSION_DEFINES

layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 0) uniform sampler2D SOURCE;
layout(binding = 1, rgba16f) uniform restrict image2D TARGET;

layout(push_constant) uniform Parameters {
	vec2 raster_size;
#if defined(PICKS_BRIGHT)
	float threshold;
#elif defined(ADDS)
	float strength;
#endif
};

vec3 blurred(vec2 uv) {
	vec2 texel = 1.0 / vec2(textureSize(SOURCE, 0));
	vec3 sum = textureLod(SOURCE, uv, 0.0).rgb * 2.0;
	for (int corner = 0; corner < 4; corner++) {
		sum += textureLod(SOURCE, uv + (vec2(corner & 1, corner >> 1) * 3.0 - 1.5) * texel, 0.0).rgb;
	}
	return sum / 6.0;
}

void main() {
	ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
	vec4 color = vec4(blurred((vec2(pixel) + 0.5) / raster_size), 0.0);
#if defined(PICKS_BRIGHT)
	float brightness = max(max(color.r, color.g), max(color.b, 1e-3));
	color *= max(brightness - threshold, 0.0) / brightness;
#elif defined(ADDS)
	color = imageLoad(TARGET, pixel) + color * strength;
#endif
	imageStore(TARGET, pixel, color);
}
