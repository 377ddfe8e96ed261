extends DrawingCase
## Parts of a ComputeTexture, and its reductions.

const KINDS := ["2D", "2DArray", "3D"]
const ADD := """#version 450
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0, r32f) uniform image%s canvas;
void main() {
	%s at = %s(gl_GlobalInvocationID);
	imageStore(canvas, at, imageLoad(canvas, at) + 1.0);
}"""
const PEEK := """#version 450
layout(local_size_x = 1) in;
layout(binding = 0) uniform sampler2D canvas;
layout(binding = 1) buffer Seen { float seen[]; };
layout(push_constant) uniform Place { ivec2 at; int level; };
void main() { seen[0] = texelFetch(canvas, at, level).r; }"""

var random := RandomNumberGenerator.new()


func _init():
	random.seed = 25


func adder(texture, backend) -> ComputeKernel:
	var place = "ivec3" if texture.type else "ivec2"
	return make_kernel_from(ADD % [KINDS[texture.type], place, place], backend, {canvas = texture})


func random_image(size, format = Image.FORMAT_RF) -> Image:
	var image := Image.create_empty(size.x, size.y, false, format)
	for index in size.x * size.y:
		var color := Color(random.randi() % 256, random.randi() % 256, random.randi() % 256, 255)
		var is_float = format in [Image.FORMAT_RF, Image.FORMAT_RGBAF, Image.FORMAT_RGH]
		image.set_pixel(index % size.x, index / size.x, color if is_float else color / 255)
	return image


func random_rect(size) -> Rect2i:
	if random.randi() % 4 == 0:
		return Rect2i(0, 1, size.x, random.randi_range(1, size.y - 1))
	var at := Vector2i(random.randi() % size.x, random.randi() % size.y)
	return Rect2i(
		at, Vector2i(1 + random.randi() % (size.x - at.x), 1 + random.randi() % (size.y - at.y))
	)


func test_regions_and_kernels_take_effect_in_call_order(backend):
	for type in 3:
		var size := Vector3i(13, 6, 3 if type else 1)
		var texture = make_texture(size, type)
		texture.mipmaps = type == 0
		var kernel := adder(texture, backend)
		var layers := range(size.z).map(
			func(_z): return Image.create_empty(13, 6, false, Image.FORMAT_RF)
		)
		var reads := []
		for turn in 80:
			var rect := random_rect(size)
			var layer := random.randi() % size.z
			match random.randi() % 8:
				0:
					kernel.dispatch()
					for image in layers:
						for index in 13 * 6:
							var at := Vector2i(index % 13, index / 13)
							image.set_pixelv(at, image.get_pixelv(at) + Color.RED)
				1:
					# This leaves the texels both on the host and on the backend.
					await texture.read().wait_async()
				2, 3, 4:
					var patch := random_image(rect.size)
					equal(texture.write_region(patch, rect.position, layer), OK)
					layers[layer].blit_rect(patch, Rect2i(Vector2i.ZERO, rect.size), rect.position)
				_:
					reads.append([texture.read_region(rect, layer), layers[layer].get_region(rect)])
		for read in reads:
			var image = await read[0].wait_async()
			equal([image.get_size(), image.get_data()], [read[1].get_size(), read[1].get_data()])
		var all = layers.reduce(func(sum, image): return sum + image.get_data(), PackedByteArray())
		equal(await texture.read_bytes().wait_async(), all)


func test_only_the_regions_texels_move(backend):
	var texture = make_texture(Vector3i(512, 512, 1))
	var kernel := adder(texture, backend)
	var seen := make_buffer(1)
	var peek = make_kernel_from(PEEK, backend, {canvas = texture, seen = seen})
	peek.set_shader_parameter("at", Vector2i(103, 204))
	await kernel.dispatch().wait_async()
	await peek.dispatch().wait_async()
	for is_on_host in [false, true]:
		if is_on_host:
			await texture.read().wait_async()
		var before = [stat("bytes_uploaded"), stat("bytes_downloaded")]
		var patch := random_image(Vector2i(8, 300))
		texture.write_region(patch, Vector2i(100, 200))
		await peek.dispatch().wait_async()
		var part = await texture.read_region(Rect2i(100, 200, 8, 2)).wait_async()
		equal(part.get_data(), patch.get_data().slice(0, 64))
		equal(stat("bytes_uploaded") - before[0], 8 * 300 * 4)
		equal(stat("bytes_downloaded") - before[1], 0 if is_on_host else 64)
		equal(seen.get_data()[0], patch.get_pixel(3, 4).r)


func test_large_regions(backend):
	var texture = make_texture(Vector3i(2304, 2100, 1))
	adder(texture, backend).dispatch()
	for rect in [Rect2i(0, 50, 2304, 2000), Rect2i(7, 9, 2200, 2001)]:
		var patch := random_image(Vector2i(16, 16))
		patch.resize(rect.size.x, rect.size.y)
		texture.write_region(patch, rect.position)
		check((await texture.read_region(rect).wait_async()).get_data() == patch.get_data())
		equal(
			(await texture.read_region(Rect2i(2303, 49, 1, 1)).wait_async()).get_pixel(0, 0).r, 1.0
		)


func test_mipmaps_and_a_view_follow_a_region(backend):
	var texture = make_texture(Vector3i(4, 4, 1))
	texture.mipmaps = true
	var seen := make_buffer(1)
	var peek = make_kernel_from(PEEK, backend, {canvas = texture, seen = seen})
	peek.set_shader_parameter("level", 2)
	texture.write(plain_image(Color.BLACK, 4))
	peek.dispatch()
	var view = texture.get_texture()
	texture.write_region(plain_image(Color.RED), Vector2i(2, 2))
	await peek.dispatch().wait_async()
	near(seen.get_data()[0], 0.25, 0.01)
	if draws():
		var viewport = make_viewport()
		child(viewport, Sprite2D.new(), "Sprite", {texture = view, centered = false})
		await shows(viewport, {Vector2i(3, 3): Color.RED, Vector2i(0, 0): Color.BLACK})


func test_the_first_image_gives_the_format_and_later_ones_are_converted():
	var texture = make_texture()
	texture.write_region(plain_image(Color(700, 0, 0), 2, Image.FORMAT_RF), Vector2i.ZERO)
	var grey := plain_image(Color.WHITE, 2, Image.FORMAT_L8)
	grey.generate_mipmaps()
	texture.write_region(grey, Vector2i(2, 0))
	var row = await texture.read_region(Rect2i(1, 1, 2, 2)).wait_async()
	equal(row.get_data().to_float32_array(), PackedFloat32Array([700, 1, 0, 0]))


func test_a_region_outside_is_refused_and_changes_nothing():
	var texture = make_texture()
	var floats := plain_image(Color.RED, 2, Image.FORMAT_RF)
	for at in [Vector2i(3, 0), Vector2i(0, -1), Vector2i.MAX]:
		expect_error("must have a size and lie within", "[2, 2] texels")
		equal(texture.write_region(floats, at), ERR_INVALID_PARAMETER)
	for rect in [Rect2i(1, 1, 0, 1), Rect2i(2, 2, -1, 1), Rect2i(0, 0, 4, 5)]:
		expect_error("must have a size and lie within")
		refused(texture.read_region(rect))
	for layer in [-1, 1]:
		expect_error("layer must be from 0 to 0")
		refused(texture.read_region(Rect2i(0, 0, 1, 1), layer))
	expect_error("an Image")
	check(texture.write_region(null, Vector2i.ZERO) != OK)
	expect_error("the Image is empty")
	check(texture.write_region(Image.new(), Vector2i.ZERO) != OK)
	equal(texture.get_data_format(), RenderingDevice.DATA_FORMAT_R8G8B8A8_UNORM)


func test_a_texture_is_reduced_as_by_a_plain_loop(backend):
	var output := make_buffer()
	var reduce = child(self, ComputeReduce.new(), "Reduce", {backend = backend, output = output})
	for case in [
		[0, Vector3i(131, 600, 1), Image.FORMAT_RF, 1],
		[0, Vector3i(1, 1, 1), Image.FORMAT_RGH, 2],
		[1, Vector3i(17, 33, 3), Image.FORMAT_RGBA8, 4],
		[2, Vector3i(5, 70, 4), Image.FORMAT_RGBAF, 4],
	]:
		var images := range(case[1].z).map(func(_z): return random_image(case[1], case[2]))
		reduce.input = make_texture(case[1], case[0])
		reduce.input.write(images)
		var expected := [Vector4.ZERO, Vector4.INF, -Vector4.INF]
		for image in images:
			for index in case[1].x * case[1].y:
				var color = image.get_pixel(index % case[1].x, index / case[1].x)
				var texel := Vector4(color.r, color.g, color.b, color.a)
				expected = [expected[0] + texel, expected[1].min(texel), expected[2].max(texel)]
		for operation in 3:
			var all = expected[operation]
			reduce.operation = operation
			reduce.field = ""
			reduce.run()
			var tolerance = 1e-5 + all.x * 1e-5
			near(
				output.get_data()[0],
				{1: all.x, 2: Vector2(all.x, all.y), 4: all}[case[3]],
				tolerance
			)
			reduce.field = "rgba"[case[3] - 1]
			reduce.run()
			near(output.get_data()[0], all[case[3] - 1], tolerance)
	reduce.field = "height"
	expect_error("field must be empty or one of", '"height"')
	refused(reduce.run())
	expect_error("input must be a ComputeBuffer or a ComputeTexture")
	reduce.input = self


func test_reducing_integers_and_passing_over_nan(backend):
	var texture = make_texture(Vector3i(1, 3, 1))
	var settings := {backend = backend, input = texture, output = make_buffer()}
	var reduce = child(self, ComputeReduce.new(), "Reduce", settings)
	for case in [
		["R32_SINT", PackedInt32Array([5, -9, 1 << 30]), ComputeReduce.OP_SUM, (1 << 30) - 4],
		["R32_UINT", PackedInt32Array([5, -9, 7]), ComputeReduce.OP_MIN, 5],
		["R32_SFLOAT", PackedFloat32Array([NAN, -2, -3]), ComputeReduce.OP_MAX, -2.0],
	]:
		texture.format = ClassDB.class_get_integer_constant(
			"RenderingDevice", "DATA_FORMAT_" + case[0]
		)
		texture.write_bytes(case[1].to_byte_array())
		reduce.operation = case[2]
		reduce.run()
		equal(reduce.output.get_data()[0], case[3])
