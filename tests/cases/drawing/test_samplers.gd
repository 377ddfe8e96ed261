extends DrawingCase

const ORANGE = preload("res://shaders/drawing/orange.svg")
const MIDDLE = Vector4(0.5, 0.5, 0.5, 0)


func sampler(version, backend, source):
	return make_version("sample", version, backend, {source = source, points = make_buffer()})


func sample(kernel, point = MIDDLE):
	var points = kernel.get("binding/points")
	points.set_data([point])
	kernel.dispatch()
	var value = points.get_data()[0]
	return Color(value.x, value.y, value.z, value.w)


func black_then_white():
	return Image.create_from_data(2, 1, false, Image.FORMAT_R8, PackedByteArray([0, 255]))


func test_filter_and_repeat_come_from_the_texture_unless_the_port_says(backend):
	var texture = make_texture()
	texture.write(black_then_white())
	var kernel = sampler("flat", backend, texture)
	near(sample(kernel, Vector4(0.375, 0, 0, 0)).r, 0.25, 0.01)
	texture.filter = ComputeTexture.FILTER_NEAREST
	var expected = {
		ComputeTexture.REPEAT_DISABLED: [1.0, 1.0],
		ComputeTexture.REPEAT_ENABLED: [0.0, 1.0],
		ComputeTexture.REPEAT_MIRROR: [1.0, 0.0],
	}
	for repeat in expected:
		texture.repeat = repeat
		var beyond = [1.4, 1.6].map(func(u): return sample(kernel, Vector4(u, 0, 0, 0)).r)
		equal(beyond, expected[repeat])
	kernel.set_sampler("source", ComputeTexture.FILTER_LINEAR, ComputeTexture.REPEAT_ENABLED)
	near(sample(kernel, Vector4(1.375, 0, 0, 0)).r, 0.25, 0.01)


func test_arrays_of_combined_and_separate_samplers(backend):
	var red = make_texture()
	red.write(plain_image(Color.RED))
	var blue = ImageTexture.create_from_image(plain_image(Color.BLUE))
	var ramp = ImageTexture.create_from_image(black_then_white())
	var colors = make_buffer()
	var ports = {combined = [red, blue], separate = [ramp, red], colors = colors}
	var kernel = make_kernel("drawing/sample_arrays", backend, ports)
	kernel.set_sampler("lookup", ComputeTexture.FILTER_NEAREST, ComputeTexture.REPEAT_ENABLED)
	kernel.dispatch(1)
	var expected = [Color.RED, Color.BLUE, Color.BLUE, Color.BLACK, Color.RED]
	near(colors.get_data(), expected.map(func(c): return Vector4(c.r, c.g, c.b, c.a)))
	expect_error("separate", "1 to 2", "3")
	check(kernel.bind("separate", [red, red, red]) != OK)


func test_a_changed_image_texture_is_picked_up(backend):
	if not draws():
		return
	var texture = ImageTexture.create_from_image(plain_image(Color.RED, 2, Image.FORMAT_RGB8))
	var kernel = sampler("flat", backend, texture)
	equal(sample(kernel), Color.RED)
	texture.update(plain_image(Color.GREEN, 2, Image.FORMAT_RGB8))
	equal(sample(kernel), Color.GREEN)
	texture.set_image(plain_image(Color.WHITE, 5, Image.FORMAT_L8))
	equal(sample(kernel), Color.WHITE)


func test_a_canvas_texture_gives_its_diffuse_texture(backend):
	if not draws():
		return
	var texture := CanvasTexture.new()
	texture.diffuse_texture = ImageTexture.create_from_image(plain_image(Color.RED))
	var kernel = sampler("flat", backend, texture)
	equal(sample(kernel), Color.RED)
	texture.diffuse_texture.update(plain_image(Color.GREEN))
	equal(sample(kernel), Color.GREEN)


func test_imported_and_compressed_textures_and_their_mipmaps(backend):
	var imported = ORANGE
	check(imported is CompressedTexture2D)
	near(sample(sampler("flat", backend, imported)), Color8(255, 128, 0), 0.01)
	# One red block of DXT1.
	var block = PackedByteArray([0, 248, 0, 248, 0, 0, 0, 0])
	var compressed = Image.create_from_data(4, 4, false, Image.FORMAT_DXT1, block)
	var red = sample(sampler("flat", backend, ImageTexture.create_from_image(compressed)))
	# On FRAME the device decodes it, and SwiftShader gets this block wrong.
	if backend != ComputeServer.BACKEND_FRAME or not is_on_swiftshader():
		near(red, Color.RED)
	var image = black_then_white()
	image.generate_mipmaps()
	var kernel = sampler("flat", backend, ImageTexture.create_from_image(image))
	near(sample(kernel, Vector4(0, 0, 0, 1)).r, 0.5, 0.01)


func test_a_gradient_is_right_in_the_frame_that_made_or_changed_it(backend):
	var texture = GradientTexture1D.new()
	texture.gradient = Gradient.new()
	var kernel = sampler("flat", backend, texture)
	near(sample(kernel).g, 0.5, 0.01)
	if draws():
		texture.gradient.colors = PackedColorArray([Color.RED, Color.RED])
		await frames(1)
		equal(sample(kernel), Color.RED)


func test_a_noise_texture_that_is_not_generated_yet(backend):
	var texture = NoiseTexture2D.new()
	texture.width = 16
	texture.height = 16
	texture.noise = FastNoiseLite.new()
	texture.color_ramp = Gradient.new()
	texture.color_ramp.colors = PackedColorArray([Color.RED, Color.BLUE])
	var kernel = sampler("flat", backend, texture)
	var early = sample(kernel, Vector4(5.5, 9.5, 0, 0) / 16)
	await until(func(): return texture.get_image() != null)
	near(early, texture.get_image().get_pixel(5, 9), 0.005)


func test_cubemaps_arrays_and_volumes(backend):
	if not draws():
		return
	var colors = [Color.RED, Color.GREEN, Color.BLUE, Color.CYAN, Color.MAGENTA, Color.YELLOW]
	var images: Array[Image] = []
	images.assign(colors.map(plain_image))
	var cubemap = Cubemap.new()
	cubemap.create_from_images(images)
	if ComputeServer.has_device():
		equal(sample(sampler("cube", backend, cubemap), Vector4(0, -1, 0, 0)), Color.CYAN)
	else:
		expect_error("cannot read a cubemap back")
		refused(sampler("cube", backend, cubemap).dispatch(1), ERR_UNAVAILABLE)
	var array = Texture2DArray.new()
	array.create_from_images(images)
	equal(sample(sampler("array", backend, array), Vector4(0, 0, 4, 0)), Color.MAGENTA)
	var volume = ImageTexture3D.new()
	volume.create(Image.FORMAT_RGBA8, 2, 2, 6, false, images)
	near(sample(sampler("volume", backend, volume), Vector4(0, 0, 2.5 / 6, 0)), Color.BLUE, 0.01)


func test_a_viewport_texture_follows_what_is_drawn(backend):
	if not draws():
		return
	var viewport = make_viewport()
	var kernel = sampler("flat", backend, viewport.get_texture())
	for color in [Color.RED, Color.BLUE]:
		viewport.get_child(0).color = color
		viewport.size -= Vector2i(1, 1)
		await frames(3)
		near(sample(kernel), color, 0.01)


func test_a_texture_at_a_storage_image_port_is_copied(backend):
	var inverted = make_texture(Vector3i(2, 2, 1))
	var source = ImageTexture.create_from_image(plain_image(Color.BLUE, 2, Image.FORMAT_RGBF))
	make_kernel("drawing/invert", backend, {source = source, inverted = inverted}).dispatch()
	equal(inverted.read().wait().get_pixel(1, 1), Color.YELLOW)


func test_an_empty_texture_is_refused(backend):
	var kernel = sampler("flat", backend, ImageTexture.new())
	expect_error("source", "ImageTexture holds no image")
	refused(kernel.dispatch())


func test_texture_bindings_and_sampling_are_saved():
	var root = own(Node.new())
	var texture = make_texture(Vector3i(3, 5, 1), 0, root)
	var ports = {combined = [texture, ORANGE]}
	ports.separate = GradientTexture2D.new()
	var kernel = make_kernel("drawing/sample_arrays", 0, ports, root)
	kernel.set_sampler("lookup", ComputeTexture.FILTER_NEAREST)
	texture.owner = root
	kernel.owner = root
	var scene = PackedScene.new()
	scene.pack(root)
	ResourceSaver.save(scene, "user://samplers.tscn")
	var copy = add(ResourceLoader.load("user://samplers.tscn", "", 0).instantiate())
	equal(copy.get_child(0).size, Vector3i(3, 5, 1))
	equal(copy.get_child(1).get("binding/combined")[0], ^"../Texels")
	check(copy.get_child(1).get("binding/separate") is GradientTexture2D)
	equal(copy.get_child(1).get("binding_filter/lookup"), ComputeTexture.FILTER_NEAREST)
