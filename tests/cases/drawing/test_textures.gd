extends DrawingCase

const FLOAT_FORMATS = (
	"r8 rg8 rgba8 r16f rg16f rgba16f r32f rg32f rgba32f r16 rgba16 rgba8_snorm"
	+ " r11f_g11f_b10f rgb10_a2"
)


func test_every_format_is_taken_from_the_port_and_converted_both_ways(backend):
	for version in FLOAT_FORMATS.split(" "):
		var texture = make_texture()
		texture.write(plain_image(Color(0.25, 0.25, 0.25, 0.25), 9, Image.FORMAT_RGBAF))
		make_version("twice", version, backend, {texels = texture}).dispatch()
		var image = texture.read().wait()
		equal(image.get_size(), Vector2i(9, 9))
		near(image.get_pixel(8, 8).r, 0.5, 0.01, version)


func test_integer_formats_hold_numbers(backend):
	for version in ["r8ui", "rg16ui", "rgba8ui", "r32ui", "r16i", "r32i", "rgba32i"]:
		var texture = make_texture()
		var kernel = make_version("twice", version, backend, {texels = texture})
		texture.write(plain_image(Color8(100, 0, 0)))
		kernel.dispatch()
		equal(texture.read().wait().get_pixel(1, 1).r, 200.0, version)


func test_raw_texels_and_clearing(backend):
	var texture = make_texture(Vector3i(2, 1, 1))
	var kernel = make_version("twice", "r32i", backend, {texels = texture})
	equal(texture.get_data_format(), RenderingDevice.DATA_FORMAT_R32_SINT)
	texture.write_bytes(PackedInt32Array([-1_000_000_001, 7]).to_byte_array())
	kernel.dispatch()
	equal(texture.read_bytes().wait().to_int32_array(), PackedInt32Array([-2_000_000_002, 14]))
	texture.clear(Color(-3, 0, 0))
	kernel.dispatch()
	equal(texture.read_bytes().wait().to_int32_array(), PackedInt32Array([-6, -6]))
	texture.clear()
	kernel.dispatch()
	equal(texture.read_bytes().wait().to_int32_array(), PackedInt32Array([0, 0]))


func test_arrays_and_volumes_move_between_backends(backend):
	var types = {array = ComputeTexture.TYPE_2D_ARRAY, volume = ComputeTexture.TYPE_3D}
	for version in types:
		var texture = make_texture(Vector3i.ONE, types[version])
		var layers = [1, 2, 3].map(func(n): return plain_image(Color(n, 0, 0), 5, Image.FORMAT_RF))
		texture.write(layers)
		equal(texture.size, Vector3i(5, 5, 3))
		for place in [backend, ComputeServer.BACKEND_BACKGROUND, ComputeServer.BACKEND_FRAME]:
			make_version("number_cells", version, place, {cells = texture}).dispatch()
		var images = await texture.read().wait_async()
		var corners = images.map(func(image): return image.get_pixel(4, 3).r)
		equal(corners, [103.0, 404.0, 705.0], version)


func test_a_ring_of_three(backend):
	var texture = make_texture()
	texture.history = 2
	var kernel = make_kernel("drawing/fibonacci", backend, {next = texture})
	kernel.bind("last", texture, 1)
	kernel.bind("older", texture, 2)
	texture.clear(Color(1, 0, 0))
	for step in 8:
		kernel.dispatch()
	equal(texture.read().wait().get_pixel(3, 3).r, 55.0)


func test_history_added_later_copies_the_newest(backend):
	var texture = make_texture()
	var kernel = make_kernel("drawing/paint", backend, {canvas = texture})
	kernel.set_shader_parameter("color", Color.RED)
	kernel.dispatch()
	texture.history = 1
	texture.swap()
	equal(texture.read().wait().get_pixel(3, 3), Color.RED)


func test_textures_past_the_staging_pool_arrive_intact(backend):
	var cases = {array = [1, Vector3i(4100, 4100, 2)], volume = [2, Vector3i(300, 300, 130)]}
	for version in cases:
		var size = cases[version][1]
		var texture = make_texture(size, cases[version][0])
		make_version("number_cells", version, backend, {cells = texture}).dispatch()
		var images = await texture.read().wait_async()
		var wrong = 0
		for z in size.z:
			for y in size.y:
				var x = y * 7 % size.x
				wrong += int(images[z].get_pixel(x, y).r != x + y * 10 + z * 100)
		equal(wrong, 0, version)


func test_one_call_takes_images_and_sizes(backend):
	var inputs = {source = plain_image(Color.RED, 3), inverted = Vector2i(3, 3)}
	var out = ComputeServer.run(shader("drawing/invert"), inputs, null, backend).wait()
	equal(out.keys().size(), 1)
	equal(out.inverted.get_pixel(2, 2), Color.CYAN)


func test_a_pipeline_finds_a_texture_by_name(backend):
	var pipeline = make_pipeline(backend)
	var canvas = make_texture(Vector3i(3, 2, 1), 0, pipeline)
	canvas.name = "Canvas"
	make_kernel("drawing/paint", 0, {}, pipeline)
	pipeline.set_shader_parameter("color", Color.BLUE)
	pipeline.run()
	equal(canvas.read().wait().get_pixel(2, 1), Color.BLUE)


func test_a_format_that_differs_from_the_port_is_a_warning():
	var texture = make_texture()
	texture.format = RenderingDevice.DATA_FORMAT_R32G32B32A32_SFLOAT
	var kernel = make_kernel("drawing/paint", 0, {canvas = texture})
	expect_warning("canvas", "rgba8", "rgba32f")
	equal(kernel.dispatch(0).error, OK)
	equal(texture.get_data_format(), RenderingDevice.DATA_FORMAT_R32G32B32A32_SFLOAT)


func test_one_texture_as_sampler_and_storage_image_is_refused(backend):
	var texture = make_texture()
	var ports = {next = texture, last = make_texture(), older = texture}
	expect_error("Texels", "sampled", "older", "next")
	refused(make_kernel("drawing/fibonacci", backend, ports).dispatch())


func test_a_texture_of_the_wrong_kind_is_refused():
	var kernel = make_kernel("drawing/paint")
	expect_error("canvas", "a 2D texture", "3D")
	check(kernel.bind("canvas", make_texture(Vector3i.ONE, ComputeTexture.TYPE_3D)) != OK)
	var integers = make_texture()
	integers.format = RenderingDevice.DATA_FORMAT_R32_UINT
	expect_error("canvas", "float", "uint")
	check(kernel.bind("canvas", integers) != OK)
	expect_error("canvas", "the buffer Data")
	check(kernel.bind("canvas", make_buffer()) != OK)
	expect_error("canvas", "cannot store", "ImageTexture")
	check(kernel.bind("canvas", ImageTexture.create_from_image(plain_image(Color.RED))) != OK)
	equal(kernel.get("binding/canvas"), null)
	expect_error("takes a buffer")
	check(make_kernel("double").bind("data", integers) != OK)


func test_bad_sizes_formats_and_images_change_nothing():
	var texture = make_texture()
	texture.write(plain_image(Color.RED))
	var mistakes = {
		"limit": func(): texture.size = Vector3i(1 << 20, 1, 1),
		"at least 1": func(): texture.size = Vector3i(0, 4, 1),
		"-4": func(): texture.size = Vector3i(-4, 4, 1),
		"BC1": func(): texture.format = RenderingDevice.DATA_FORMAT_BC1_RGB_UNORM_BLOCK,
		"TYPE_": func(): texture.type = 7,
		"is empty": func(): texture.write(Image.new()),
		"expected an Image": func(): texture.write(null),
		"one Image": func(): texture.write([plain_image(Color.RED), plain_image(Color.RED)]),
		"16 bytes": func(): texture.write_bytes(PackedByteArray([1])),
	}
	for fragment in mistakes:
		expect_error("Texels", fragment)
		mistakes[fragment].call()
	equal(texture.size, Vector3i(2, 2, 1))
	equal(texture.read().wait().get_pixel(1, 1), Color.RED)
