#[versions]

flat = "#define SOURCE sampler2D\n#define AT point.xy";
array = "#define SOURCE sampler2DArray\n#define AT point.xyz";
volume = "#define SOURCE sampler3D\n#define AT point.xyz";
cube = "#define SOURCE samplerCube\n#define AT point.xyz";

#[compute]
#version 450

#VERSION_DEFINES

layout(local_size_x = 1) in;

layout(set = 0, binding = 0) uniform SOURCE source;

// Coordinates and a mip level go in, and colours come out.
layout(set = 0, binding = 1, std430) restrict buffer Points {
	vec4 points[];
};

void main() {
	vec4 point = points[gl_GlobalInvocationID.x];
	points[gl_GlobalInvocationID.x] = textureLod(source, AT, point.w);
}
