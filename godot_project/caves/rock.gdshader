shader_type spatial;
render_mode specular_disabled;

// Turf where the ground is level and high, and bands of rock elsewhere.

varying vec3 place;
varying float upness;

void vertex() {
	place = VERTEX;
	upness = NORMAL.y;
}

void fragment() {
	float wobble = sin(place.x * 0.31 + sin(place.z * 0.43)) + sin(place.z * 0.23);
	float band = sin(place.y * 1.9 + wobble) * 0.3 + sin(place.y * 5.3 + wobble * 2.0) * 0.2 + 0.5;
	vec3 rock = mix(vec3(0.2, 0.12, 0.09), vec3(0.46, 0.33, 0.22), band);
	vec3 turf = mix(vec3(0.09, 0.21, 0.04), vec3(0.2, 0.33, 0.06), wobble * 0.25 + 0.5);
	float cover = smoothstep(0.78, 0.86, upness) * smoothstep(-9.0, -4.0, place.y);
	ALBEDO = mix(rock, turf, cover);
	// Rock shows its facets.
	NORMAL = normalize(mix(normalize(cross(dFdy(VERTEX), dFdx(VERTEX))), NORMAL, 0.3 + 0.6 * cover));
}
