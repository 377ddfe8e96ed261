shader_type spatial;
render_mode specular_disabled;

// The two layers that paint.comp makes. Their outer texels lie on the chunk's edge.
uniform sampler2DArray maps : filter_linear, repeat_disable;
uniform sampler2D clouds : filter_linear_mipmap_anisotropic, repeat_enable;

varying vec3 place;

void vertex() {
	place = (MODEL_MATRIX * vec4(VERTEX, 1.0)).xyz;
}

// From three sides, so that it is not stretched on a cliff.
vec3 grain_at(vec3 at, vec3 normal) {
	vec3 shares = normal * normal;
	return texture(clouds, at.yz).rgb * shares.x + texture(clouds, at.xz).rgb * shares.y + texture(clouds, at.xy).rgb * shares.z - 0.5;
}

void fragment() {
	vec2 at = (UV * 128.0 + 0.5) / 129.0;
	vec4 surface = texture(maps, vec3(at, 0.0));
	// The clouds' tiling noise is also the grain of the ground.
	vec3 normal = normalize(surface.xyz * 2.0 - 1.0);
	vec3 near = grain_at(place / 7.0, normal);
	vec3 far = grain_at(place / 130.0, normal);
	float grain = near.g * 0.6 + far.g;
	vec4 splat = texture(maps, vec3(at, 1.0));
	splat.ba = smoothstep(0.3, 0.7, splat.ba + grain * 0.5);

	vec3 color = mix(vec3(0.085, 0.17, 0.03), vec3(0.27, 0.23, 0.07), splat.r);
	color = mix(color, vec3(0.03, 0.07, 0.025), splat.g);
	color = mix(vec3(0.52, 0.44, 0.27), color, smoothstep(1.5, 3.5, place.y + grain * 3.0));
	color = mix(color, mix(vec3(0.13, 0.12, 0.115), vec3(0.25, 0.21, 0.17), far.b + 0.5), splat.b);
	color = mix(color * (1.0 + grain * 0.9), vec3(0.85, 0.88, 0.93), splat.a);
	ALBEDO = color * surface.a * exp(min(place.y, 0.0) * vec3(0.3, 0.09, 0.07));
	vec3 bumps = vec3(near.g + far.g, 0.0, near.b + far.b) * (0.15 + splat.b * 0.6);
	NORMAL = mat3(VIEW_MATRIX) * normalize(normal + bumps);
}
