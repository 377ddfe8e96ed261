shader_type spatial;
render_mode world_vertex_coords;

uniform sampler2D clouds : filter_linear_mipmap_anisotropic, repeat_enable;

varying vec2 place;

void vertex() {
	VERTEX.xz += CAMERA_POSITION_WORLD.xz;
	place = VERTEX.xz;
}

void fragment() {
	vec2 swell = texture(clouds, place / 60.0 + TIME * 0.01).gb + texture(clouds, place / 410.0 - TIME * 0.002).gb - 1.0;
	NORMAL = mat3(VIEW_MATRIX) * normalize(vec3(swell.x, 5.0, swell.y));
	ALBEDO = vec3(0.01, 0.09, 0.16);
	ROUGHNESS = 0.15;
	ALPHA = mix(0.95, 0.5, max(dot(NORMAL, VIEW), 0.0));
}
