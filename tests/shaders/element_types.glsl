#[compute]
#version 450

// Adds one to every component, so that a wrong stride shows.
layout(local_size_x = 4) in;

layout(set = 0, binding = 0, std430) buffer Floats { float floats[]; };
layout(set = 0, binding = 1, std430) buffer Ints { int ints[]; };
layout(set = 0, binding = 2, std430) buffer Uints { uint uints[]; };
layout(set = 0, binding = 3, std430) buffer Vec2s { vec2 vec2s[]; };
layout(set = 0, binding = 4, std430) buffer Vec3s { vec3 vec3s[]; };
layout(set = 0, binding = 5, std430) buffer Vec4s { vec4 vec4s[]; };
layout(set = 2, binding = 0, std430) buffer Ivec2s { ivec2 ivec2s[]; };
layout(set = 2, binding = 1, std430) buffer Uvec3s { uvec3 uvec3s[]; };
layout(set = 2, binding = 2, std430) buffer Ivec4s { ivec4 ivec4s[]; };
layout(set = 2, binding = 3, std430) buffer Mat3x2s { mat3x2 mat3x2s[]; };
layout(set = 2, binding = 4, std430) buffer Mat3s { mat3 mat3s[]; };
layout(set = 2, binding = 5, std430) buffer Mat4s { mat4 mat4s[]; };
layout(set = 2, binding = 7, std140) buffer Padded { float padded[]; };

void main() {
	uint i = gl_GlobalInvocationID.x;
	floats[i] += 1.0;
	ints[i] += 1;
	uints[i] += 1u;
	vec2s[i] += 1.0;
	vec3s[i] += 1.0;
	vec4s[i] += 1.0;
	ivec2s[i] += 1;
	uvec3s[i] += 1u;
	ivec4s[i] += 1;
	padded[i] += 1.0;
	// Only the last column, so that a transposed matrix shows too.
	mat3x2s[i][2] += 1.0;
	mat3s[i][2] += 1.0;
	mat4s[i][3].xyz += 1.0;
}
