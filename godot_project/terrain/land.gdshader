shader_type spatial;
render_mode specular_disabled;

// One texel for each vertex, and a border of one more. The node's scale makes the hills high.
uniform sampler2D heights : filter_nearest;
uniform float cell_size;

const float SEA = -0.12;

varying float level;
varying float flatness;

float height_at(ivec2 texel) {
	return max(texelFetch(heights, texel, 0).r, SEA);
}

void vertex() {
	ivec2 texel = ivec2(round(VERTEX.xz / cell_size)) + textureSize(heights, 0) / 2;
	level = texelFetch(heights, texel, 0).r;
	VERTEX.y = height_at(texel);
	vec2 fall = vec2(
			height_at(texel - ivec2(1, 0)) - height_at(texel + ivec2(1, 0)),
			height_at(texel - ivec2(0, 1)) - height_at(texel + ivec2(0, 1)));
	NORMAL = normalize(vec3(fall.x, 2.0 * cell_size, fall.y));
	flatness = normalize(MODEL_NORMAL_MATRIX * NORMAL).y;
}

void fragment() {
	vec3 color = mix(vec3(0.6, 0.52, 0.3), vec3(0.1, 0.26, 0.06), smoothstep(SEA, SEA + 0.04, level));
	color = mix(color, vec3(0.22, 0.19, 0.16), 1.0 - smoothstep(0.72, 0.88, flatness - max(level, 0.0) * 0.3));
	color = mix(color, vec3(0.9), smoothstep(0.38, 0.44, level + (flatness - 0.8) * 0.2));
	vec3 water = mix(vec3(0.01, 0.08, 0.25), vec3(0.05, 0.3, 0.42), smoothstep(SEA - 0.2, SEA, level));
	ALBEDO = level < SEA ? water : color;
}
