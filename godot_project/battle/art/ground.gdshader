shader_type spatial;

// Grass with dry patches, trodden earth along a track, and rock where it is steep.

#include "color.gdshaderinc"

uniform sampler2D noise : filter_linear_mipmap, repeat_enable;

varying vec3 place;
varying float steepness;

void vertex() {
	place = VERTEX;
	steepness = 1.0 - NORMAL.y;
}

void fragment() {
	float broad = texture(noise, place.xz / 210.0).r;
	float patches = texture(noise, place.zx / 37.0).r;
	float fine = texture(noise, place.xz / 3.1).r;
	vec3 color = mix(vec3(0.085, 0.16, 0.035), vec3(0.25, 0.27, 0.07), smoothstep(0.3, 0.75, broad * 0.65 + patches * 0.35));
	float track = abs(place.z - 7.0 * sin(place.x / 23.0) - 0.12 * place.x + 4.0) + patches * 3.0 + fine * 1.2;
	float earth = max(smoothstep(4.6, 3.4, track), smoothstep(0.72, 0.86, patches * 0.75 + fine * 0.25) * 0.7);
	color = mix(color, vec3(0.3, 0.21, 0.115), earth);
	color = mix(color, vec3(0.22, 0.21, 0.19), smoothstep(0.16, 0.24, steepness + (patches - 0.5) * 0.12));
	ALBEDO = from_linear(color * (0.78 + fine * 0.44));
	ROUGHNESS = 1.0;
	SPECULAR = 0.05;
}
