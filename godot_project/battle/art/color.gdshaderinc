// The Compatibility renderer takes ALBEDO as sRGB, and the others as linear.
vec3 from_linear(vec3 linear) {
#if CURRENT_RENDERER == RENDERER_COMPATIBILITY
	return pow(linear, vec3(1.0 / 2.2));
#else
	return linear;
#endif
}
