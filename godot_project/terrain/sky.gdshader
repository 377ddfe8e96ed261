shader_type sky;

uniform sampler2D clouds : filter_linear_mipmap, repeat_enable;
// That of the fog, in which the land ends.
uniform vec3 haze : source_color;

void sky() {
	float up = max(EYEDIR.y, 0.0);
	COLOR = mix(vec3(0.1, 0.27, 0.66), haze, exp(-up * 5.0));
	COLOR += LIGHT0_COLOR * pow(max(dot(EYEDIR, LIGHT0_DIRECTION), 0.0), 900.0) * 4.0;
	vec2 at = EYEDIR.xz / (up + 0.12) * 0.22 + TIME * 0.002;
	float cover = texture(clouds, at).r;
	float shade = texture(clouds, at + LIGHT0_DIRECTION.xz * 0.012).r;
	vec3 cloud = mix(vec3(1.0, 0.98, 0.95), vec3(0.55, 0.6, 0.7), smoothstep(0.52, 0.8, shade));
	COLOR = mix(COLOR, cloud, smoothstep(0.52, 0.66, cover) * smoothstep(0.0, 0.15, up));
}
