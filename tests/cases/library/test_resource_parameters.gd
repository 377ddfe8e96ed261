extends LibraryCase
## Resources as the values of structs, and Curves and Gradients at samplers.

const HEAD := """#version 450
#include "res://addons/compute_nodes/include/noise.glslinc"
layout(local_size_x = 16) in;
layout(binding = 0) writeonly buffer Values { float values[]; };
struct Wind { vec2 way; float force; };
struct Weather { Wind wind; Noise gusts; int days; };
"""
const LAYERS := "layout(binding = 1) uniform Layers { float lift; Noise hills; Noise ridges; };"
const SUM := "noise_2d(hills, vec2(i * 7.0, -3)) + noise_3d(ridges, vec3(i * 7.0, 1, 2)) + lift"
const COUNT := 24


class Wind:
	extends Resource
	@export var way := Vector2(1, 2)
	@export var force := 3.0
	@export var title := "no member"


class Weather:
	extends Resource
	@export var wind: Resource = Wind.new()
	@export var gusts := FastNoiseLite.new()
	@export var days := 4


class Nosy:
	extends Resource
	var on_read := Callable()
	var way := Vector2.ONE
	var force: float:
		get:
			var once := on_read
			on_read = Callable()
			if once:
				once.call()
			return 6.0


func timeout_seconds():
	return 120.0


func source(declarations, value):
	var main = "void main() { uint i = gl_GlobalInvocationID.x; values[i] = %s; }" % value
	return HEAD + declarations + main


func make(declarations, value, backend = 0):
	return make_kernel_from(source(declarations, value), backend, {values = make_buffer(COUNT)})


func values_of(kernel):
	kernel.run()
	return kernel.get("binding/values").get_data()


func sums(hills, ridges):
	return range(COUNT).map(
		func(i): return hills.get_noise_2d(i * 7, -3) + ridges.get_noise_3d(i * 7, 1, 2)
	)


func info_of(object, property):
	return object.get_property_list().filter(func(info): return info.name == property).pop_back()


func test_a_noise_follows_every_property_of_its_resource(backend):
	var kernel = make(LAYERS, SUM, backend)
	kernel.only_when_changed = true
	var hills := FastNoiseLite.new()
	var ridges := FastNoiseLite.new()
	equal(kernel.set_shader_parameter("hills", hills), OK)
	equal(kernel.set_shader_parameter("ridges", ridges), OK)
	equal(kernel.get_shader_parameter("hills"), hills)
	near(values_of(kernel), sums(hills, ridges), 1e-4)
	var changes = {
		seed = 3,
		frequency = 0.04,
		offset = Vector3(1, 2, 3),
		fractal_type = FastNoiseLite.FRACTAL_PING_PONG,
		fractal_octaves = 3,
		fractal_lacunarity = 2.2,
		fractal_gain = 0.6,
		fractal_weighted_strength = 0.3,
		fractal_ping_pong_strength = 1.4,
		noise_type = FastNoiseLite.TYPE_CELLULAR,
		cellular_distance_function = FastNoiseLite.DISTANCE_HYBRID,
		cellular_return_type = FastNoiseLite.RETURN_DISTANCE2,
		cellular_jitter = 0.7,
		domain_warp_fractal_octaves = 2,
		domain_warp_enabled = true,
		domain_warp_type = FastNoiseLite.DOMAIN_WARP_BASIC_GRID,
		domain_warp_fractal_type = FastNoiseLite.DOMAIN_WARP_FRACTAL_INDEPENDENT,
		domain_warp_amplitude = 11.0,
		domain_warp_frequency = 0.02,
		domain_warp_fractal_lacunarity = 2.5,
		domain_warp_fractal_gain = 0.4,
	}
	for property in changes:
		hills.set(property, changes[property])
		near(values_of(kernel), sums(hills, ridges), 1e-3, property)
	hills.fractal_lacunarity = 1.1
	hills.fractal_gain = 0.9
	hills.fractal_octaves = 13
	near(values_of(kernel), sums(hills, ridges), 1e-3, "more octaves than the slider has")
	kernel.get("binding/values").write([9.0])
	equal(values_of(kernel)[0], 9.0, "with no change it does not run")


func test_a_slider_compiles_nothing(backend):
	var kernel = make(LAYERS, SUM, backend)
	var noise := FastNoiseLite.new()
	kernel.set_shader_parameter("hills", noise)
	kernel.set_shader_parameter("ridges", noise)
	await kernel.warm_up().wait_async()
	var before = stat("live_rids")
	for info in noise.get_property_list():
		if info.hint == PROPERTY_HINT_RANGE or info.name == "seed":
			var value = noise.get(info.name)
			noise.set(info.name, value + (Vector3.ONE if value is Vector3 else 1))
			check(kernel.warm_up().is_done(), info.name)
	equal(stat("live_rids"), before)
	noise.noise_type = FastNoiseLite.TYPE_VALUE_CUBIC
	equal(await kernel.warm_up().wait_async(), true)
	# Only a device counts its programs, and the CPU's compile can end before `warm_up` returns.
	if backend != ComputeServer.BACKEND_CPU and ComputeServer.has_device():
		check(stat("live_rids") > before, "another type is another program")


func test_nested_resources_with_no_signal(backend):
	var value = "it.wind.way.y * it.wind.force + it.days + noise_2d(it.gusts, vec2(i))"
	var kernel = make("layout(binding = 1) uniform P { Weather it; };", value, backend)
	kernel.only_when_changed = true
	var weather := Weather.new()
	kernel.set_shader_parameter("it", weather)
	near(values_of(kernel)[5], 10 + weather.gusts.get_noise_2d(5, 5), 1e-4)
	weather.wind.force = 5.0
	weather.gusts = FastNoiseLite.new()
	weather.gusts.noise_type = FastNoiseLite.TYPE_PERLIN
	near(values_of(kernel)[5], 14 + weather.gusts.get_noise_2d(5, 5), 1e-4)
	weather.gusts = null
	equal(values_of(kernel)[5], 14.0, "a noise that is not chosen yet gives zero")
	weather.wind = Gradient.new()
	expect_error('parameter "it"', 'no property "way"')
	refused(kernel.run(), ERR_INVALID_DATA)
	kernel.set_shader_parameter("it", {wind = Wind.new(), days = 1})
	equal(values_of(kernel)[0], 7.0)


func test_a_getter_may_run_the_kernel_that_reads_it(backend):
	var kernel = make("layout(push_constant) uniform P { Wind wind; };", "wind.force", backend)
	var wind := Nosy.new()
	kernel.set_shader_parameter("wind", wind)
	kernel.run()
	wind.on_read = kernel.run
	equal([values_of(kernel)[0], wind.on_read], [6.0, Callable()])


func test_a_dictionary_and_a_resource_take_turns(backend):
	var kernel = make("layout(push_constant) uniform P { Wind wind; };", "wind.force", backend)
	var wind := Wind.new()
	for given in [{force = 1.0}, wind, {force = 2.0}, wind, null]:
		kernel.set_shader_parameter("wind", given)
		equal(values_of(kernel)[0], given.force if given != null else 0.0)
		wind.force += 1.0
	wind = Wind.new()
	kernel.set_shader_parameter("wind", wind)
	kernel.run()
	kernel.set_shader_parameter("wind", null)
	equal(wind.get_reference_count(), 1)


func test_arrays_and_push_constants(backend):
	var noises = [FastNoiseLite.new(), FastNoiseLite.new(), FastNoiseLite.new()]
	noises[1].noise_type = FastNoiseLite.TYPE_VALUE
	noises[2].noise_type = FastNoiseLite.TYPE_PERLIN
	var blocks = """layout(binding = 1) uniform Layers { Noise layers[2]; };
		layout(push_constant) uniform P { Noise last; };"""
	var value = "noise_2d(layers[i % 2], vec2(i)) + noise_2d(layers[1], vec2(9)) * last.noise_type"
	var kernel = make(blocks, value, backend)
	kernel.set_shader_parameter("layers", noises.slice(0, 2))
	kernel.set_shader_parameter("last", noises[2])
	for seed in 2:
		noises[0].seed = seed
		var extra = noises[1].get_noise_2d(9, 9) * 3
		var expected = range(COUNT).map(func(i): return noises[i % 2].get_noise_2d(i, i) + extra)
		near(values_of(kernel), expected, 1e-4)


func test_a_bound_block_has_nothing_baked_in(backend):
	var block = "layout(binding = 1) readonly buffer Layers { Noise hills; };"
	var kernel = make(block, "hills.noise_type", backend)
	var layers = make_buffer()
	kernel.bind("Layers", layers)
	layers.set_data({hills = {noise_type = 4}})
	equal(values_of(kernel)[0], 4.0)


func test_a_pipeline_and_one_call(backend):
	var pipeline = make_pipeline(backend)
	var values = make_buffer(COUNT, pipeline, "Values")
	var file = ComputeServer.compile(source(LAYERS, SUM))
	var kernel = child(pipeline, ComputeKernel.new(), "Kernel", {shader = file})
	var hills := FastNoiseLite.new()
	var ridges := FastNoiseLite.new()
	pipeline.set_shader_parameter("hills", hills)
	kernel.set_shader_parameter("ridges", ridges)
	for seed in 2:
		hills.seed = seed
		pipeline.run()
		near(values.get_data(), sums(hills, ridges), 1e-4)
	var inputs = {values = COUNT, hills = hills, ridges = ridges}
	var job = ComputeServer.run(file, inputs, null, backend)
	var expected = sums(hills, ridges)
	hills.seed = 9
	near(job.wait().values, expected, 1e-4, "a call has the values of its moment")


func test_a_missing_member_is_refused_by_name():
	var kernel = make(LAYERS, SUM)
	var noise := FastNoiseLite.new()
	kernel.set_shader_parameter("hills", noise)
	expect_error('parameter "hills"', "Gradient", 'no property "noise_type"', "Noise")
	equal(kernel.set_shader_parameter("hills", Gradient.new()), ERR_INVALID_DATA)
	expect_error('parameter "lift"', "FastNoiseLite")
	equal(kernel.set_shader_parameter("lift", noise), ERR_INVALID_DATA)
	equal(kernel.get_shader_parameter("hills"), noise)


func test_a_resource_cannot_be_its_own_parameter():
	for resource in [ComputeEffect.new(), ComputeShaderTexture2D.new()]:
		expect_error('parameter "hills" cannot take')
		check(resource.set_shader_parameter("hills", resource) != OK)


func test_pickers_and_saving():
	var kernel = make(LAYERS + "layout(binding = 2) uniform P { Wind wind; Noise all[2]; };", SUM)
	var hills = info_of(kernel, "shader_parameter/hills")
	equal([hills.hint, hills.hint_string], [PROPERTY_HINT_RESOURCE_TYPE, "FastNoiseLite"])
	equal(kernel.get("shader_parameter/hills"), null)
	check(info_of(kernel, "shader_parameter/all").hint_string.ends_with(":FastNoiseLite"))
	equal(kernel.set_shader_parameter("all", [null]), OK)
	equal(info_of(kernel, "shader_parameter/wind").type, TYPE_DICTIONARY)
	kernel.set("parameter_resource/wind", Wind.new())
	equal(info_of(kernel, "shader_parameter/wind").hint_string, "Resource")
	equal(info_of(kernel, "parameter_resource/wind"), null)
	kernel.set("shader_parameter/wind", null)
	kernel.set("shader_parameter/hills", FastNoiseLite.new())
	kernel.get("shader_parameter/hills").seed = 77
	kernel.bind("values", null)
	var scene := PackedScene.new()
	scene.pack(kernel)
	ResourceSaver.save(scene, "user://layers.tscn")
	scene = ResourceLoader.load("user://layers.tscn", "", ResourceLoader.CACHE_MODE_IGNORE)
	equal(own(scene.instantiate()).get_shader_parameter("hills").seed, 77)


func test_a_curve_over_its_domain(backend):
	var value = "texture(profile, vec2(i / %d.0)).r" % (COUNT - 1)
	var kernel = make("layout(binding = 1) uniform sampler2D profile;", value, backend)
	kernel.only_when_changed = true
	var curve := Curve.new()
	curve.max_value = 50
	curve.min_domain = -1
	curve.add_point(Vector2(-1, 2), 0, 10)
	curve.add_point(Vector2(1, 40))
	equal(kernel.bind("profile", curve), OK)
	equal(kernel.get("binding/profile"), curve)
	for height in [40, 7]:
		curve.set_point_value(1, height)
		var expected = range(COUNT).map(func(i): return curve.sample(2.0 * i / (COUNT - 1) - 1))
		near(values_of(kernel), expected, 2e-4)
	kernel.get("binding/values").write([9.0])
	equal(values_of(kernel)[0], 9.0, "with no change it does not run")
	kernel.free()
	await until(func(): return curve.changed.get_connections().is_empty())


func test_a_gradient(backend):
	var value = "texture(colors, vec2(i / 4 / 5.0, 0.5))[i % 4]"
	var file = ComputeServer.compile(source("layout(binding = 1) uniform sampler2D colors;", value))
	var gradient := Gradient.new()
	for color in [Color(3, 0.5, 0.25, 0.5), Color.TEAL]:
		gradient.set_color(1, color)
		var job = ComputeServer.run(file, {values = COUNT, colors = gradient}, null, backend)
		near(
			job.wait().values,
			range(COUNT).map(func(i): return gradient.sample(i / 4 / 5.0)[i % 4]),
			1e-4
		)


func test_a_curve_is_saved_and_cannot_be_stored_to():
	var kernel = make_kernel_from(source("layout(binding = 1) uniform sampler2D profile;", "0"))
	check("Curve" in info_of(kernel, "binding_texture/profile").hint_string)
	kernel.set("binding_texture/profile", Curve.new())
	var scene := PackedScene.new()
	scene.pack(kernel)
	check(own(scene.instantiate()).get("binding/profile") is Curve)
	var image = "layout(binding = 1, r32f) uniform image2D canvas;"
	kernel = make_kernel_from(source(image, "0; imageStore(canvas, ivec2(0), vec4(0))"))
	expect_error("cannot store to a Curve")
	equal(kernel.bind("canvas", Curve.new()), ERR_INVALID_PARAMETER)
