#[versions]

r8 = "#define FORMAT r8\n#define IMAGE image2D\n#define TEXEL vec4";
rg8 = "#define FORMAT rg8\n#define IMAGE image2D\n#define TEXEL vec4";
rgba8 = "#define FORMAT rgba8\n#define IMAGE image2D\n#define TEXEL vec4";
r16f = "#define FORMAT r16f\n#define IMAGE image2D\n#define TEXEL vec4";
rg16f = "#define FORMAT rg16f\n#define IMAGE image2D\n#define TEXEL vec4";
rgba16f = "#define FORMAT rgba16f\n#define IMAGE image2D\n#define TEXEL vec4";
r32f = "#define FORMAT r32f\n#define IMAGE image2D\n#define TEXEL vec4";
rg32f = "#define FORMAT rg32f\n#define IMAGE image2D\n#define TEXEL vec4";
rgba32f = "#define FORMAT rgba32f\n#define IMAGE image2D\n#define TEXEL vec4";
r16 = "#define FORMAT r16\n#define IMAGE image2D\n#define TEXEL vec4";
rgba16 = "#define FORMAT rgba16\n#define IMAGE image2D\n#define TEXEL vec4";
rgba8_snorm = "#define FORMAT rgba8_snorm\n#define IMAGE image2D\n#define TEXEL vec4";
r11f_g11f_b10f = "#define FORMAT r11f_g11f_b10f\n#define IMAGE image2D\n#define TEXEL vec4";
rgb10_a2 = "#define FORMAT rgb10_a2\n#define IMAGE image2D\n#define TEXEL vec4";
r8ui = "#define FORMAT r8ui\n#define IMAGE uimage2D\n#define TEXEL uvec4";
rg16ui = "#define FORMAT rg16ui\n#define IMAGE uimage2D\n#define TEXEL uvec4";
rgba8ui = "#define FORMAT rgba8ui\n#define IMAGE uimage2D\n#define TEXEL uvec4";
r32ui = "#define FORMAT r32ui\n#define IMAGE uimage2D\n#define TEXEL uvec4";
r16i = "#define FORMAT r16i\n#define IMAGE iimage2D\n#define TEXEL ivec4";
r32i = "#define FORMAT r32i\n#define IMAGE iimage2D\n#define TEXEL ivec4";
rgba32i = "#define FORMAT rgba32i\n#define IMAGE iimage2D\n#define TEXEL ivec4";

#[compute]
#version 450

#VERSION_DEFINES

layout(local_size_x = 8, local_size_y = 8) in;

layout(set = 0, binding = 0, FORMAT) uniform restrict IMAGE texels;

void main() {
	ivec2 at = ivec2(gl_GlobalInvocationID.xy);
	imageStore(texels, at, imageLoad(texels, at) * TEXEL(2));
}
