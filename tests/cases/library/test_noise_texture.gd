extends LibraryCase

const SIZE := Vector2i(45, 30)
## The engine cuts its values down to eight bits, and again each time that it blends them.
const STEP := 1.0 / 255

var noise := FastNoiseLite.new()


func render(backend, properties, texture_properties = {}):
	noise.frequency = 0.04
	var texture = add(ComputeTexture.new())
	for property in texture_properties:
		texture.set(property, texture_properties[property])
	var all = properties.merged({noise = noise, output = texture, size = SIZE})
	make_stage(ComputeNoise, backend, all).run()
	return texture.read().wait()


func pixels(image, size = image.get_size()):
	var colors = []
	for y in size.y:
		for x in size.x:
			colors.append(image.get_pixel(x, y))
	return colors


func reds(image):
	return pixels(image).map(func(color): return color.r)


func test_floats_are_the_plain_values(backend):
	var image = render(backend, {origin = Vector3(5, 6, 0)})
	equal(image.get_format(), Image.FORMAT_RF)
	near(reds(image), ComputeNoise.generate(noise, SIZE, Vector3(5, 6, 0), 1, backend).wait(), 0)


func test_gray_as_the_engine_makes_it(backend):
	var rgba8 = {format = RenderingDevice.DATA_FORMAT_R8G8B8A8_UNORM}
	for options in 4:
		var properties = {invert = options & 1 > 0, normalize = options & 2 > 0}
		var image = render(backend, properties, rgba8)
		var expected = noise.get_image(SIZE.x, SIZE.y, options & 1 > 0, false, options & 2 > 0)
		near(pixels(image), pixels(expected), 1.1 * STEP, str(properties))


func test_seamless(backend):
	for skirt in [0.1, 0.4]:
		var properties = {seamless = true, normalize = true, seamless_blend_skirt = skirt}
		var image = render(backend, properties)
		var expected = noise.get_seamless_image(SIZE.x, SIZE.y, false, false, skirt)
		near(reds(image), reds(expected), 4 * STEP)


func test_a_volume_keeps_its_own_size_and_tiles(backend):
	var properties = {size = Vector3i.ZERO, seamless = true, normalize = true}
	properties.seamless_blend_skirt = 0.3
	var layers = render(backend, properties, {type = 2, size = Vector3i(12, 10, 8)})
	var expected = noise.get_seamless_image_3d(12, 10, 8, false, 0.3)
	near(Array(layers).map(reds), Array(expected).map(reds), 5 * STEP)


func test_a_color_ramp_is_followed(backend):
	var ramp = Gradient.new()
	ramp.add_point(0.4, Color(1, 0.2, 0, 0.5))
	var values = reds(render(backend, {normalize = true}))
	render(backend, {normalize = true, color_ramp = ramp, only_when_changed = true})
	var stage = get_child(-1)
	near(pixels(stage.output.read().wait()), values.map(ramp.sample), STEP)
	ramp.set_color(0, Color.BLUE)
	stage.run()
	near(pixels(stage.output.read().wait()), values.map(ramp.sample), STEP)


func test_a_normal_map(backend):
	var expected = render(backend, {size = SIZE + Vector2i.ONE})
	for y in SIZE.y + 1:
		for x in SIZE.x + 1:
			expected.set_pixel(x, y, expected.get_pixel(x, y) * 0.5 + Color(0.5, 0, 0))
	expected.bump_map_to_normal_map(5.0)
	var image = render(backend, {as_normal_map = true, bump_strength = 5.0})
	near(pixels(image), pixels(expected, SIZE), 1.1 * STEP)


func test_refusals(backend):
	var texture = add(ComputeTexture.new())
	var before = texture.size
	var properties = {noise = noise, output = texture, size = Vector3i(4, 4, 4)}
	var stage = make_stage(ComputeNoise, backend, properties)
	expect_error("output", "is 2D", "depth of 4")
	refused(stage.run())
	stage.size = SIZE
	texture.format = RenderingDevice.DATA_FORMAT_R32_UINT
	expect_error("output", "r32ui")
	refused(stage.run())
	equal(texture.size, before)
	expect_error("seamless_blend_skirt")
	stage.seamless_blend_skirt = 2
