extends "differential.gd"
## Storage images and sampling, against the device.

## A device may keep only eight bits of a filter's weights.
const FILTERED := 1.0 / 64.0
const SIDE := 8


func noise_images(count: int, mipmaps := false) -> Array[Image]:
	var images: Array[Image] = []
	for layer in count:
		var bytes := random_words(SIDE * SIDE, layer + 2).to_byte_array()
		images.append(Image.create_from_data(SIDE, SIDE, false, Image.FORMAT_RGBA8, bytes))
		if mipmaps:
			images[layer].generate_mipmaps()
	return images


func blank_texture(size: Vector3i, type := ComputeTexture.TYPE_2D) -> ComputeTexture:
	var texture: ComputeTexture = add(ComputeTexture.new())
	texture.type = type
	texture.size = size
	return texture


func port(binding: int, qualifier: String, type: String, title: String) -> String:
	return "layout(set = 1, binding = %d%s) uniform %s %s;\n" % [binding, qualifier, type, title]


## Stores each value in an image of its own format, and loads it back.
func round_trips(prefix: String, formats: Array, value: String, tolerance: float) -> void:
	var declarations := ""
	var cases := []
	var images := {}
	for format in formats:
		declarations += port(images.size(), ", " + format, prefix + "image2D", "image_" + format)
		images["image_" + format] = blank_texture(Vector3i(64, 3, 1))
		var text := "ivec2 at = ivec2(i %% 64u, i / 64u); imageStore(I, at, %s); imageLoad(I, at)"
		cases.append(text.replace("(I,", "(image_%s," % format) % value)
	compare(kernel_of("int" if prefix else "float", cases, declarations), cases, tolerance, images)


func test_every_storage_format():
	var each := func(suffix): return ["r" + suffix, "rg" + suffix, "rgba" + suffix]
	round_trips("", each.call("32f"), "a * 99.0", EXACT)
	round_trips("", each.call("16f"), "a * 99.0", 1.0 / 1024.0)
	round_trips("", each.call("16") + each.call("16_snorm"), "a * 1.5", 1.01 / 32767.0)
	round_trips("", each.call("8") + each.call("8_snorm"), "a * 1.5", 1.01 / 127.0)
	round_trips("", ["rgb10_a2", "r11f_g11f_b10f"], "floor(a * 4.0)", ULPS)
	round_trips("i", each.call("8i") + each.call("16i") + each.call("32i"), "p >> 24", EXACT)
	round_trips("u", each.call("8ui") + each.call("16ui") + each.call("32ui"), "u >> 24", EXACT)
	round_trips("u", ["rgb10_a2ui"], "u >> 30", EXACT)


func test_layers_slices_and_atomics():
	var declarations := port(0, ", r32i", "iimage3D", "volume")
	declarations += port(1, ", r32ui", "uimage2DArray", "layers")
	var start := "ivec3 at = ivec3(i % 8u, i / 8u % 8u, i / 64u); "
	start += "imageStore(volume, at, q); imageStore(layers, at, v); "
	var loads := "imageLoad(volume, at).x, imageLoad(layers, at).x"
	var cases := ["imageSize(volume), imageSize(layers).z"]
	for function in ["Add", "Min", "Max", "And", "Or", "Xor", "Exchange"]:
		var call := "imageAtomic%s(volume, at, p.x), imageAtomic%s(layers, at, u.x), "
		cases.append(start + call % [function, function] + loads)
	cases.append(start + "imageAtomicCompSwap(volume, at, q.x | 1, p.x), 0, " + loads)
	var images := {
		volume = blank_texture(Vector3i(8, 8, 3), ComputeTexture.TYPE_3D),
		layers = blank_texture(Vector3i(8, 8, 3), ComputeTexture.TYPE_2D_ARRAY),
	}
	integers(cases, declarations, images)


func test_filters_and_repeat_modes():
	var texture := blank_texture(Vector3i(SIDE, SIDE, 1))
	texture.write(noise_images(1)[0])
	# These points keep clear of the borders between texels, where either side would be right.
	var point := "vec2 at = (vec2(p.xy >> 27) + 0.3 + abs(a.zw) * 0.1) / 8.0; "
	var cases := [
		point + "texture(source, at)",
		point + "textureOffset(source, at, ivec2(2, -1))",
		point + "textureProj(source, vec3(at * 4.0, 4.0))",
		point + "textureGather(source, at, 2)",
		point + "textureGatherOffset(source, at, ivec2(1, -2))",
		"texelFetch(source, p.xy & 7, 0)",
	]
	var spirv := kernel_of("float", cases, port(0, "", "sampler2D", "source"))
	for filter in [ComputeTexture.FILTER_NEAREST, ComputeTexture.FILTER_LINEAR]:
		for repeat in 3:
			texture.filter = filter
			texture.repeat = repeat
			compare(spirv, cases, FILTERED, {source = texture})


func test_every_kind_of_texture():
	var array := Texture2DArray.new()
	array.create_from_images(noise_images(3))
	var volume := ImageTexture3D.new()
	volume.create(Image.FORMAT_RGBA8, SIDE, SIDE, 4, false, noise_images(4))
	var cube := Cubemap.new()
	cube.create_from_images(noise_images(6))
	var levels := ImageTexture.create_from_image(noise_images(1, true)[0])
	var declarations := port(0, "", "sampler2DArray", "array") + port(1, "", "sampler3D", "volume")
	declarations += port(2, "", "samplerCube", "cube") + port(3, "", "sampler2D", "levels")
	var cases := [
		"texture(array, vec3(a.xy, p.z >> 29))",
		"texture(volume, abs(a.xyz))",
		"texture(cube, a.xyz)",
		"texture(cube, sign(a.xyz) + b.xyz * 0.1)",
		"textureLod(levels, abs(a.xy), b.x * 5.0)",
		"textureGrad(levels, abs(a.xy), vec2(0.125 * float(1 << (p.z & 3)), 0), vec2(0))",
		"texelFetch(levels, p.xy & 1, int(u.z % 3u))",
		"textureSize(levels, p.x & 3), textureQueryLevels(levels), textureSize(volume, 0).z",
	]
	if is_on_swiftshader():
		# It filters across a cube's edges in a way of its own.
		cases = cases.filter(func(case): return "cube" not in case)
	floats(
		FILTERED,
		cases,
		declarations,
		{array = array, volume = volume, cube = cube, levels = levels}
	)
