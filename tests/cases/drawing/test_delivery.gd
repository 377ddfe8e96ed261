extends DrawingCase
## A job that succeeds has delivered its picture or its file, and textures are the same everywhere.


func make_noise(backend, output, properties = {}):
	var settings = {noise = FastNoiseLite.new(), output = output, backend = backend}
	return child(self, ComputeNoise.new(), "Noise", settings.merged(properties))


func sample(texture, uv):
	var result = make_buffer(1)
	var head = "layout(binding = 1) uniform sampler2D profile;"
	var body = "result[i] = textureLod(profile, vec2(%f), 0.0).r;" % uv
	var kernel = make_inline(self, ["float result"], body, {}, head)
	kernel.bind("result", result)
	kernel.bind("profile", texture)
	return func(): return result.get_data()[0] if kernel.dispatch().wait() else null


func test_a_view_shows_a_jobs_picture_when_that_ends_and_keeps_it(backend):
	if not draws():
		return
	for is_early in [true, false]:
		var texture = make_texture(Vector3i(32, 32, 1))
		var stage = make_noise(backend, texture)
		var view = texture.get_texture() if is_early else null
		await stage.run().wait_async()
		view = view if is_early else texture.get_texture()
		near(view.get_image().get_pixel(20, 9).r, stage.noise.get_noise_2d(20, 9), 0.001)
		stage.noise.seed = 5
		stage.run()
		texture.free()
		var expected = stage.noise.get_noise_2d(20, 9)
		await until(func(): return absf(view.get_image().get_pixel(20, 9).r - expected) < 0.001)


func test_the_first_mipmaps_of_a_format_are_never_shown_black():
	if not draws() or not ComputeServer.has_device():
		skip("it needs the main device")
		return
	var texture = make_texture(Vector3i(8, 8, 1))
	texture.format = RenderingDevice.DATA_FORMAT_R16G16_SFLOAT
	texture.mipmaps = true
	var view = texture.get_texture()
	var head = "layout(binding = 0, rg16f) uniform image2D picture;"
	var kernel = make_inline(
		self, [], "imageStore(picture, ivec2(i % 8u, i / 8u), vec4(1));", {}, head
	)
	kernel.bind("picture", texture)
	var job = kernel.dispatch(64)
	var ends := []
	while ends.is_empty() or ends[-1][0] == 0:
		# With a render thread, the engine warns of a read in every frame.
		await frames(2)
		var bytes = view.get_image().get_data()
		ends.append([bytes[1], bytes[-1]])
	check(ends.all(func(both): return both[0] == both[1]) and job.error == OK, str(ends))


func test_curves_and_gradients_are_sampled_as_they_are_now():
	var curve := CurveTexture.new()
	curve.curve = Curve.new()
	curve.curve.add_point(Vector2.ZERO)
	curve.curve.add_point(Vector2.ONE)
	var gradient := GradientTexture1D.new()
	gradient.gradient = Gradient.new()
	var samplers = [sample(curve, 0.5), sample(gradient, 0.5)]
	near(samplers.map(func(sampler): return sampler.call()), [0.5, 0.5], 0.01)
	curve.curve.set_point_value(1, 0.5)
	gradient.gradient.set_color(1, Color.BLACK)
	await frames(2)
	near(samplers.map(func(sampler): return sampler.call()), [0.25, 0.0], 0.01)


func test_an_image_that_the_engine_has_dropped_is_refused():
	var texture = ImageTexture.create_from_image(plain_image(Color.BLACK))
	var sampler = sample(texture, 0.5)
	equal(sampler.call(), 0.0)
	texture.update(plain_image(Color.RED))
	var is_dropped = DisplayServer.get_name() == "headless"
	if is_dropped:
		expect_error("profile", "--headless")
	equal(sampler.call(), null if is_dropped else 1.0)


func test_noise_is_saved_grey_and_other_losses_are_refused():
	var texture = make_texture(Vector3i(32, 32, 1))
	var stage = make_noise(0, texture)
	var path = "user://delivery_%d.png" % OS.get_process_id()
	stage.run()
	equal(await texture.save(path).wait_async(), true)
	var grey = stage.noise.get_noise_2d(20, 9) * 0.5 + 0.5
	near(Image.load_from_file(path).get_pixel(20, 9), Color(grey, grey, grey), 0.004)
	texture.clear(Color(-0.5, 0, 0))
	expect_error("Texels", ".png", "-0.5")
	equal(await texture.save(path).wait_async(), null)
	texture.size = Vector3i.ONE
	texture.format = RenderingDevice.DATA_FORMAT_R32_UINT
	texture.write_bytes(PackedInt32Array([200]).to_byte_array())
	await texture.save(path).wait_async()
	equal(Image.load_from_file(path).get_pixel(0, 0).r8, 200)
	DirAccess.remove_absolute(path)
	texture.write_bytes(PackedInt32Array([16777217]).to_byte_array())
	for job in [texture.save.bind("user://ids.res"), texture.read]:
		expect_error("Texels", "16777217")
		equal(await job.call().wait_async(), null)


func test_a_buffer_gets_noise_as_a_texture_does(backend):
	for option in ["invert", "normalize", "seamless"]:
		var outputs = [make_texture(), make_buffer()]
		for output in outputs:
			make_noise(backend, output, {"size": Vector2i(12, 9), option: true}).run()
		near(outputs[1].get_data(), outputs[0].read_bytes().wait().to_float32_array(), 1e-6, option)
