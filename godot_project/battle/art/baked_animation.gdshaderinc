// Plays what bake_animation.gd has baked, with up to four bones for a vertex. In vertex():
//
//     mat4 pose = baked_pose(BONE_INDICES, BONE_WEIGHTS, clip, phase);
//     VERTEX = (pose * vec4(VERTEX, 1.0)).xyz;
//     NORMAL = normalize(mat3(pose) * NORMAL);

uniform sampler2D baked_animation : filter_linear, repeat_disable;
uniform float baked_frames = 32.0;

// The clip is its number from 0, and the phase goes from 0 to 1. The filter blends two frames.
mat4 baked_pose(uvec4 bones, vec4 weights, float clip, float phase) {
	vec2 texel = 1.0 / vec2(textureSize(baked_animation, 0));
	float row = clip * baked_frames + phase * (baked_frames - 1.0) + 0.5;
	mat4 rows = mat4(vec4(0.0), vec4(0.0), vec4(0.0), vec4(0.0, 0.0, 0.0, 1.0));
	for (int i = 0; i < 4; i++) {
		if (weights[i] > 0.0) {
			float first = float(bones[i]) * 3.0 + 0.5;
			rows[0] += textureLod(baked_animation, vec2(first, row) * texel, 0.0) * weights[i];
			rows[1] += textureLod(baked_animation, vec2(first + 1.0, row) * texel, 0.0) * weights[i];
			rows[2] += textureLod(baked_animation, vec2(first + 2.0, row) * texel, 0.0) * weights[i];
		}
	}
	return transpose(rows);
}
