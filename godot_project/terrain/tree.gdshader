shader_type spatial;
render_mode specular_disabled, diffuse_lambert_wrap;

// Bends the rings of a cylinder into a trunk and two tiers of branches: the radius and the height of each.
const vec2 RINGS[6] = { vec2(0.0, 15.0), vec2(2.1, 7.0), vec2(1.1, 7.6), vec2(3.2, 1.8), vec2(0.3, 2.6), vec2(0.4, -4.0) };

void vertex() {
	int ring = int(round((0.5 - VERTEX.y) * 5.0));
	vec2 way = normalize(VERTEX.xz);
	VERTEX = vec3(way.x * RINGS[ring].x, RINGS[ring].y, way.y * RINGS[ring].x);
	NORMAL = normalize(vec3(way.x, 0.5, way.y));
	vec3 needles = mix(vec3(0.02, 0.075, 0.03), vec3(0.075, 0.13, 0.025), fract(MODEL_MATRIX[0].x * 37.0));
	COLOR.rgb = ring > 3 ? vec3(0.06, 0.035, 0.02) : needles * (ring == 2 ? 0.4 : 1.2);
}

void fragment() {
	ALBEDO = COLOR.rgb;
}
