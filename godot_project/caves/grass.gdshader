shader_type spatial;
render_mode cull_disabled, specular_disabled;

varying vec3 color;

void vertex() {
	vec3 root = MODEL_MATRIX[3].xyz;
	vec3 tip = mix(vec3(0.2, 0.42, 0.06), vec3(0.5, 0.52, 0.12), fract(root.x * 13.0));
	color = mix(vec3(0.05, 0.13, 0.02), tip, VERTEX.y);
	VERTEX.x += sin(TIME * 1.7 + root.x * 0.5) * 0.12 * VERTEX.y;
}

void fragment() {
	// Lit as the ground is.
	NORMAL = VIEW_MATRIX[1].xyz;
	ALBEDO = color;
}
