extends ComputeCase

const CLOUDS := preload("res://shaders/drawing/clouds.glsl")
const HEAD := """#version 450
layout(local_size_x = 4, local_size_y = 4) in;
layout(push_constant) uniform P { float level; };
#define AT ivec3(gl_GlobalInvocationID)
"""
const PATH := "user://shader_texture.tres"


func compiled(declarations, body):
	return ComputeServer.compile("%s%s\nvoid main() { %s; }" % [HEAD, declarations, body])


func flat(value, declarations = ""):
	var texture := ComputeShaderTexture2D.new()
	texture.size = Vector2i(6, 5)
	declarations += "layout(binding = 0, r32f) writeonly uniform image2D picture;"
	texture.shader = compiled(declarations, "imageStore(picture, AT.xy, vec4(%s))" % value)
	return texture


func clouds(backend = ComputeServer.BACKEND_BACKGROUND):
	var texture := ComputeShaderTexture2D.new()
	texture.backend = backend
	texture.shader = CLOUDS
	texture.size = Vector2i(37, 20)
	texture.set_shader_parameter("clouds", FastNoiseLite.new())
	texture.bind("colors", Gradient.new())
	return texture


## As [Texture2D], to get what the engine itself hands out.
func check_clouds(texture: Texture2D):
	var image := texture.get_image()
	equal([image.get_size(), Vector2i(texture.get_size())], [texture.size, texture.size])
	equal(image.has_mipmaps(), texture.mipmaps)
	for at in [Vector2i(3, 4), texture.size - Vector2i.ONE]:
		var value = texture.get_shader_parameter("clouds").get_noise_2dv(at) * 0.5 + 0.5
		value += texture.get_shader_parameter("lift")
		near(image.get_pixelv(at), texture.get("binding/colors").sample(value), 0.005)


func test_it_is_made_again_once_for_each_change(backend):
	var texture = clouds(backend)
	var heard = record(texture.changed)
	equal([texture.get_image(), texture.get_width(), texture.is_ready()], [null, 37, false])
	await texture.changed
	check(texture.is_ready())
	check_clouds(texture)
	var first = texture.get_image()
	var noise = texture.get_shader_parameter("clouds")
	var changes = [
		noise.set.bind("seed", 4),
		noise.set.bind("noise_type", FastNoiseLite.TYPE_VALUE),
		texture.get("binding/colors").set_color.bind(1, Color.ORANGE),
		texture.set_shader_parameter.bind("lift", 0.1),
		texture.set.bind("size", Vector2i(9, 64)),
		texture.set.bind("mipmaps", false),
		texture.invalidate,
	]
	for change in changes:
		change.call()
		check(not texture.is_ready(), str(change))
		await texture.changed
		check_clouds(texture)
	texture.set_shader_parameter("lift", 0.1)
	texture.size = texture.size
	await frames(20)
	equal([heard.size(), texture.is_ready()], [changes.size() + 1, true])
	equal(first.get_size(), Vector2i(37, 20), "an image that was handed out stays")


func test_formats_mipmaps_and_texels_that_are_left_out(backend):
	var texture = flat("AT.x - level")
	texture.backend = backend
	await texture.changed
	var image = texture.get_image()
	equal([image.get_format(), texture.get_format()], [Image.FORMAT_RF, Image.FORMAT_RF])
	equal(image.get_pixel(5, 4).r, 5.0)
	equal(image.get_data().to_float32_array().slice(30, 33), PackedFloat32Array([0.5, 2.5, 4.5]))
	var port = "layout(binding = 0, r32f) writeonly uniform image2D picture;"
	texture.shader = compiled(port, "if (AT.x == level) imageStore(picture, AT.xy, vec4(7))")
	for level in 2:
		texture.set_shader_parameter("level", level)
		await texture.changed
		equal(texture.get_image().get_pixel(0, 0).r, 7.0 * (1 - level))
	texture.shader = null
	await texture.changed
	equal([texture.get_image(), texture.get_error()], [null, ""])


func test_a_volume(backend):
	var volume := ComputeShaderTexture3D.new()
	volume.backend = backend
	volume.size = Vector3i(5, 4, 3)
	var port = "layout(binding = 0, rgba16f) writeonly uniform image3D picture;"
	volume.shader = compiled(port, "imageStore(picture, AT, vec4(AT, level))")
	equal(volume.get_data().size(), 0)
	for level in [2, 3]:
		volume.set_shader_parameter("level", level)
		await volume.changed
		equal(volume.get_data()[2].get_pixel(4, 1), Color(4, 1, 2, level))
	equal([volume.get_depth(), volume.get_format()], [3, Image.FORMAT_RGBAH])
	volume.mipmaps = true
	await volume.changed
	equal(volume.get_data().size(), 5)
	var slice = flat(
		"texelFetch(fog, ivec3(AT.xy, 1), 0).z", "layout(binding = 1) uniform sampler3D fog;"
	)
	slice.bind("fog", volume)
	await slice.changed
	equal(slice.get_image().get_pixel(1, 1).r, 1.0)


func test_a_kernel_samples_the_settings_of_its_moment(backend):
	var texture = flat("level")
	var declarations = """layout(binding = 0) uniform sampler2D given;
		layout(binding = 1) writeonly buffer Values { float values[]; };"""
	var file = compiled(declarations, "values[0] = texelFetch(given, ivec2(2), 0).r")
	var jobs = []
	for level in 3:
		texture.set_shader_parameter("level", level)
		jobs.append(ComputeServer.run(file, {given = texture, values = 1}, 1, backend))
	equal(jobs.map(func(job): return job.wait().values[0]), [0.0, 1.0, 2.0])
	await until(texture.is_ready)
	equal(texture.get_image().get_pixel(0, 0).r, 2.0)


func test_one_made_from_another_follows_it():
	var sampler = "layout(binding = 1) uniform sampler2D given;"
	var first = flat("level", sampler)
	first.bind("given", Curve.new())
	var second = flat("texelFetch(given, AT.xy, 0).r + 1", sampler)
	second.bind("given", first)
	equal(second.get("binding/given"), first)
	for level in 2:
		first.set_shader_parameter("level", level)
		await second.changed
		equal(second.get_image().get_pixel(1, 1).r, level + 1.0)
	var heard = record(second.changed)
	await frames(20)
	equal(heard, [])
	for input in [first, second]:
		expect_error("cannot be made from itself")
		equal(first.bind("given", input), ERR_CYCLIC_LINK)
	expect_error("cannot be made from itself")
	first.set("binding/given", second)


func test_it_follows_the_contents_of_its_textures(backend):
	var texture = flat(
		"texelFetch(given, ivec2(0), 0).r", "layout(binding = 1) uniform sampler2D given;"
	)
	texture.backend = backend
	var ramp := GradientTexture1D.new()
	ramp.gradient = Gradient.new()
	var atlas := AtlasTexture.new()
	atlas.atlas = flat("level")
	atlas.region = Rect2(1, 1, 2, 2)
	texture.bind("given", ramp)
	var own = add(ComputeTexture.new())
	var white := Image.create_empty(2, 2, false, Image.FORMAT_RF)
	own.write(white)
	white.fill(Color.WHITE)
	var changes = {
		ramp: ramp.gradient.set_color.bind(0, Color.RED),
		own: own.write.bind(white),
		atlas: atlas.atlas.set_shader_parameter.bind("level", 1.0),
	}
	var shows = func(red):
		return texture.is_ready() and texture.get_image().get_pixel(0, 0).r == red
	for given in changes:
		texture.bind("given", given)
		await until(shows.bind(0.0))
		changes[given].call()
		await until(shows.bind(1.0))


func test_a_cycle_through_an_atlas_is_refused():
	var texture = flat("1", "layout(binding = 1) uniform sampler2D given;")
	var atlas := AtlasTexture.new()
	atlas.atlas = texture
	expect_error("cannot be made from itself")
	equal(texture.bind("given", atlas), ERR_CYCLIC_LINK)
	atlas.atlas = null
	texture.bind("given", atlas)
	atlas.atlas = texture
	expect_error("cannot be made from itself")
	await texture.changed
	check("made from itself" in texture.get_error())
	atlas.atlas = null


class Counting:
	extends Resource
	var reads := 0
	var kept := 0.0
	var height: float:
		get:
			reads += 1
			return kept


func counting_texture(layer):
	var texture = flat(
		"layer.height", "struct L { float height; }; layout(binding = 1) uniform B { L layer; };"
	)
	texture.set_shader_parameter("layer", layer)
	return texture


func test_many_at_rest_take_turns_to_read_their_resources():
	var layer := Counting.new()
	var textures = [counting_texture(layer)]
	for _more in 63:
		textures.append(textures[0].duplicate())
	await until(func(): return textures.all(func(texture): return texture.is_ready()))
	layer.reads = 0
	await frames(16)
	check(layer.reads <= 17 * 16, "%d reads" % layer.reads)
	layer.kept = 2.0
	var shows = func(texture): return texture.get_image().get_pixel(0, 0).r == 2.0
	await until(func(): return textures.all(shows))


func test_one_that_is_reached_in_many_ways_is_looked_at_once():
	var layer := Counting.new()
	var texture = counting_texture(layer)
	var ports = "layout(binding = 1) uniform sampler2D a; layout(binding = 2) uniform sampler2D b;"
	var file = flat("texelFetch(a, AT.xy, 0).r + texelFetch(b, AT.xy, 0).r", ports).shader
	for _depth in 8:
		var next = flat("0")
		next.shader = file
		next.bind("a", texture)
		next.bind("b", texture)
		texture = next
	layer.kept = 1.0
	await until(texture.is_ready)
	equal(texture.get_image().get_pixel(0, 0).r, 256.0)
	layer.reads = 0
	equal([texture.is_ready(), layer.reads], [true, 1])


func test_opaque_pixels_are_those_of_the_present_picture():
	var texture = flat("0")
	var port = "layout(binding = 0, rgba8) writeonly uniform image2D picture;"
	texture.shader = compiled(port, "imageStore(picture, AT.xy, vec4(level))")
	var sprite = child(self, Sprite2D.new(), "Sprite", {texture = texture})
	for level in [0, 1, 0]:
		texture.set_shader_parameter("level", level)
		await texture.changed
		equal(sprite.is_pixel_opaque(Vector2.ZERO), level == 1)


func test_a_volume_loads_on_a_thread_and_shows_an_error():
	var volume := ComputeShaderTexture3D.new()
	volume.shader = preload("res://shaders/drawing/fog.glsl")
	volume.shader_version = &"thick"
	volume.size = Vector3i(5, 4, 3)
	equal(ResourceSaver.save(volume, PATH), OK)
	var thread := Thread.new()
	thread.start(ResourceLoader.load.bind(PATH, "", ResourceLoader.CACHE_MODE_IGNORE))
	await until(func(): return not thread.is_alive())
	volume = thread.wait_to_finish()
	await until(volume.is_ready)
	equal(volume.get_data()[2].get_pixel(0, 0).r, 4.0)
	expect_error("ComputeShaderTexture3D", "stores to no image")
	volume.shader_version = &""
	volume.shader = compiled("", "")
	await volume.changed
	equal([volume.get_data(), volume.is_ready()], [[], false])


func test_a_broken_shader_shows_an_error_and_no_old_picture():
	var texture = flat("1")
	var working = texture.shader
	var image = "layout(binding = %d, %s) writeonly uniform image%dD %s;"
	var store = "imageStore(a, AT.xy, vec4(1))"
	var two = image % [0, "r32f", 2, "a"] + image % [1, "r32f", 2, "b"]
	var faults = {
		"did not compile": shader("broken/syntax"),
		"stores to no image": compiled("", ""),
		'stores to "a", "b"': compiled(two, store + "; imageStore(b, AT.xy, vec4(1))"),
		"one image2D": compiled(image % [0, "r32f", 3, "a"], "imageStore(a, AT, vec4(1))"),
		"cannot display": compiled(image % [0, "r8_snorm", 2, "a"], store),
		'port "colors"': CLOUDS,
	}
	for fragment in faults:
		texture.shader = working
		await texture.changed
		equal([texture.get_error(), texture.get_image().get_pixel(0, 0).r], ["", 1.0])
		expect_error("ComputeShaderTexture2D", fragment)
		texture.shader = faults[fragment]
		await texture.changed
		check(fragment in texture.get_error(), texture.get_error())
		equal([texture.get_image(), texture.is_ready()], [null, false])
		var shown: Texture2D = texture
		equal(shown.get_image().get_pixel(0, 0), Color.MAGENTA)
	var heard = record(texture.changed)
	await frames(40)
	equal(heard, [])
	texture.bind("colors", Gradient.new())
	await texture.changed
	check(texture.is_ready())


func test_it_saves_no_pixels_and_loads_on_a_thread():
	var texture = clouds()
	texture.size = Vector2i(200, 100)
	texture.get_shader_parameter("clouds").seed = 8
	await texture.changed
	equal(ResourceSaver.save(texture, PATH), OK)
	check(FileAccess.get_file_as_bytes(PATH).size() < 1000, FileAccess.get_file_as_string(PATH))
	# The engine's own threaded requests leak what they load, if that is fetched at once.
	var thread := Thread.new()
	thread.start(ResourceLoader.load.bind(PATH, "", ResourceLoader.CACHE_MODE_IGNORE))
	await until(func(): return not thread.is_alive())
	for copy in [thread.wait_to_finish(), texture.duplicate()]:
		await until(copy.is_ready)
		check_clouds(copy)
		equal(copy.get_image().get_data(), texture.get_image().get_data())
	equal(texture.call("create_placeholder"), texture, "a server's export calls this")


func test_a_slow_thread_sets_it_up_with_no_error():
	var texture := ComputeShaderTexture2D.new()
	texture.size = Vector2i(8, 8)
	for step in [texture.set.bind("shader", CLOUDS), texture.bind.bind("colors", Gradient.new())]:
		WorkerThreadPool.wait_for_task_completion(WorkerThreadPool.add_task(step))
		await get_tree().create_timer(0.1).timeout
	await until(texture.is_ready)


func test_its_properties_and_refusals():
	var texture := ComputeShaderTexture2D.new()
	texture.shader = CLOUDS
	var hints = {}
	for info in texture.get_property_list().filter(func(info): return "/" in info.name):
		hints[info.name] = info.hint_string
	equal(hints["binding/colors"], "Texture,Curve,Gradient")
	equal(hints["shader_parameter/clouds"], "FastNoiseLite")
	equal(hints.keys().filter(func(key): return "picture" in key or "Layers" in key), [])
	for size in [Vector2i(0, 4), Vector2i(4, 1 << 20)]:
		expect_error("size must be from 1 to 16384")
		texture.size = size
	equal(texture.size, Vector2i(512, 512))


func test_it_is_drawn():
	if DisplayServer.get_name() == "headless":
		skip("nothing is drawn")
		return
	var viewport: SubViewport = add(SubViewport.new())
	viewport.size = Vector2i(37, 20)
	viewport.render_target_update_mode = SubViewport.UPDATE_ALWAYS
	var texture = clouds()
	child(viewport, Sprite2D.new(), "Sprite", {texture = texture, centered = false})
	for color in [Color.ORANGE, Color.TEAL]:
		texture.get("binding/colors").set_color(1, color)
		await texture.changed
		await frames(3)
		var drawn = viewport.get_texture().get_image().get_pixel(30, 9)
		near(drawn, texture.get_image().get_pixel(30, 9), 0.01)
