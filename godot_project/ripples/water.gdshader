shader_type spatial;
render_mode unshaded;

// A shallow pond: the pebbles as the ripples bend them, the light that those gather, and the sky.

uniform sampler2D height : filter_linear, repeat_disable;
// Two cellular noises of one seed: how far a pebble's edge is, and which pebble it is.
uniform sampler2D pebbles : filter_linear_mipmap_anisotropic;
uniform sampler2D kinds : filter_linear_mipmap_anisotropic;

const vec3 SUN = vec3(-0.3, 0.5, -0.81);

void vertex() {
	VERTEX.y += texture(height, UV).r * 0.03;
}

void fragment() {
	vec2 texel = 1.0 / vec2(textureSize(height, 0));
	vec4 around = vec4(
			texture(height, UV - vec2(texel.x, 0.0)).r, texture(height, UV + vec2(texel.x, 0.0)).r,
			texture(height, UV - vec2(0.0, texel.y)).r, texture(height, UV + vec2(0.0, texel.y)).r);
	vec3 normal = normalize(vec3(around.x - around.y, 0.6, around.z - around.w));
	vec3 ray = mat3(INV_VIEW_MATRIX) * -VIEW;

	vec3 bent = refract(ray, normal, 0.75);
	vec2 bed = UV - bent.xz / bent.y * 0.05;
	float edge = texture(pebbles, bed).r;
	vec3 color = mix(vec3(0.12, 0.17, 0.2), vec3(0.62, 0.5, 0.33), texture(kinds, bed).r);
	color *= (0.15 + smoothstep(0.0, 0.25, edge) * 0.6 + edge * 0.6) * vec3(0.4, 0.85, 0.85);
	float bulge = texture(height, UV).r * 4.0 - dot(around, vec4(1.0));
	color = mix(color, vec3(0.01, 0.13, 0.17), 0.35 - ray.z * 0.3) * exp(clamp(bulge * 9.0, -0.6, 1.0));

	vec3 mirrored = reflect(ray, normal);
	vec3 sky = mix(vec3(0.9, 0.9, 0.85), vec3(0.2, 0.42, 0.8), clamp(mirrored.y * 1.3, 0.0, 1.0));
	color = mix(color, sky, 0.03 + pow(1.0 - abs(dot(ray, normal)), 3.0));
	ALBEDO = color + vec3(1.0, 0.9, 0.7) * pow(max(dot(mirrored, SUN), 0.0), 250.0);
}
