shader_type spatial;

// Rocks, masonry and trees: flat faces, with a blotchy colour.

#include "color.gdshaderinc"

uniform vec3 color : source_color;
uniform sampler2D noise : filter_linear_mipmap, repeat_enable;
// How far the vertices are moved, which makes a rock of a sphere.
uniform float lumps = 0.0;
// The height of a course of stones, or 0 for none.
uniform float course = 0.0;

varying vec3 place;

void vertex() {
	VERTEX *= 1.0 + lumps * (textureLod(noise, VERTEX.xz * 0.37 + VERTEX.y * 0.61, 0.0).r - 0.5);
	place = VERTEX * vec3(length(MODEL_MATRIX[0].xyz), length(MODEL_MATRIX[1].xyz), length(MODEL_MATRIX[2].xyz));
}

void fragment() {
	vec3 facet = normalize(cross(dFdx(VERTEX), dFdy(VERTEX)));
	NORMAL = faceforward(facet, VERTEX, facet);
	float shade = 0.7 + 0.6 * texture(noise, (place.xz + place.y * vec2(0.7, -0.9)) / 9.0).r;
	if (course > 0.0) {
		vec2 stone = vec2((place.x + place.z) * 0.5, place.y) / course + 0.25;
		stone.x += floor(stone.y) * 0.37;
		shade *= 0.7 + 0.5 * textureLod(noise, floor(stone) * 0.31, 0.0).r;
		shade *= fract(stone.y) < 0.1 || fract(stone.x) < 0.05 ? 0.55 : 1.0;
	}
	ALBEDO = color * from_linear(vec3(shade));
	ROUGHNESS = 0.95;
	SPECULAR = 0.1;
}
