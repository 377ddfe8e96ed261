extends CoreCase
## What differs between devices, drivers and builds of the engine.

const ATOMICS := """#extension GL_EXT_shader_atomic_float : require
#extension GL_EXT_shader_atomic_float2 : require
layout(local_size_x = 64) in;
"""


func kernel_of(source, backend, bindings):
	return make_kernel_from("#version 450\n" + source, backend, bindings)


func test_the_target_is_what_it_says():
	match OS.get_environment("TEST_TARGET"):
		"swiftshader":
			check("SwiftShader" in RenderingServer.get_video_adapter_name())
		"minimum":
			var limits := ComputeServer.get_limits()
			equal([limits.max_workgroup_invocations, limits.max_sets], [128, 4])
		"trimmed":
			check(not ClassDB.class_exists("GridMap"))
		"arm64":
			equal(Engine.get_architecture_name(), "arm64")
		_:
			check(ClassDB.class_exists("GridMap"))


func test_the_driver_is_the_one_that_was_asked_for():
	var is_driver := func(argument): return argument.begins_with("--driver=")
	var asked = Array(OS.get_cmdline_user_args()).filter(is_driver)[0].trim_prefix("--driver=")
	check(
		asked in ["", RenderingServer.get_current_rendering_driver_name()], "the engine fell back"
	)


func test_an_engine_without_deprecated_functions_is_told_so():
	if OS.get_environment("TEST_TARGET") != "trimmed":
		skip("it needs such an engine")
		return
	var engine := OS.get_executable_path().replace("trimmed-godot", "undeprecated-godot")
	var arguments := ["--path", ProjectSettings.globalize_path("res://"), "--headless"]
	var output := []
	arguments += ["--script", "res://runner/protocol.gd", "--check-only"]
	equal(OS.execute(engine, arguments, output, true), 0, output[0])
	check("was built with deprecated=no" in output[0] and "panic" not in output[0], output[0])


func test_float_atomics_work_on_any_device(backend):
	var source := """struct Cell { mat2 turn; vec3 force; uint hits; float range[2]; };
	layout(binding = 0) buffer Cells { float last; Cell cells[]; };
	layout(binding = 1) buffer Tickets { float tickets[]; };
	shared float sum;
	void main() {
		uint i = gl_GlobalInvocationID.x;
		if (i % 64u == 0u) { sum = 0.5; }
		barrier();
		atomicAdd(sum, 0.25);
		barrier();
		tickets[i] = atomicAdd(cells[i % 2u].force[i % 2u], 1.0);
		atomicAdd(cells[0].force.z, sum * cells[0].turn[1].y);
		atomicMin(cells[1].range[0], 7.0 - float(i));
		atomicMax(cells[1].range[1], float(i) - 300.0);
		atomicAdd(cells[1].hits, 1u);
		atomicExchange(last, -2.5);
		if (i == 0u) { cells[3] = cells[2]; }
	}"""
	var cells = make_buffer()
	var tickets = make_buffer(256)
	var kernel = kernel_of(ATOMICS + source, backend, {cells = cells, tickets = tickets})
	var bystander = {force = Vector3(1, 2, 3), hits = 4, range = [5.0, -6.0]}
	cells.set_data([{turn = Transform2D.IDENTITY}, {range = [NAN, -INF]}, bystander, {}])
	kernel.dispatch(256)
	var found = await contents(cells)
	equal([found[0].force, found[1].force], [Vector3(128, 0, 4224), Vector3(0, 128, 0)])
	equal([found[1].range[0], found[1].range[1], found[1].hits], [-248.0, -45.0, 256])
	equal([found[3], found[3].force], [found[2], bystander.force])
	equal(await cells.read_field("last").wait_async(), -2.5)
	var drawn = await contents(tickets)
	drawn.sort()
	equal(drawn, floats(range(256).map(func(n): return n >> 1)))


func test_doubles_run_or_are_refused_by_name(backend):
	var data = make_buffer(floats([1, 2]))
	var source := """layout(binding = 0) buffer Data { float data[]; };
	void main() { data[1] = float(double(data[0]) * 3.0LF + 0.5LF); }"""
	var can_run := has_doubles(backend)
	if not can_run:
		expect_error("needs doubles", "this device lacks")
	var job: ComputeJob = kernel_of(source, backend, {data = data}).dispatch(1)
	await job.wait_async()
	equal(job.error, OK if can_run else ERR_UNAVAILABLE)
	equal(await contents(data), floats([1, 3.5 if can_run else 2.0]))


func test_reads_of_small_texels_fit_the_staging_pool(backend):
	var source := """layout(local_size_x = 8, local_size_y = 8) in;
	layout(binding = 0, r8) writeonly uniform image%s field;
	layout(push_constant) uniform P { uint shade; };
	void main() { imageStore(field, %s(gl_GlobalInvocationID), vec4(float(shade) / 255.0)); }"""
	for kind in [["2D", "ivec2", Vector3i(1024, 1024, 1)], ["3D", "ivec3", Vector3i(3, 64, 250)]]:
		var texture: ComputeTexture = add(ComputeTexture.new())
		texture.type = ComputeTexture.TYPE_2D if kind[0] == "2D" else ComputeTexture.TYPE_3D
		texture.size = kind[2]
		var fill = kernel_of(source % kind.slice(0, 2), backend, {field = texture})
		var jobs = []
		for shade in range(1, 41):
			fill.set_shader_parameter("shade", shade)
			fill.dispatch()
			jobs.append(texture.read_bytes())
		for index in jobs.size():
			var bytes: PackedByteArray = await jobs[index].wait_async()
			equal(bytes.count(index + 1), kind[2].x * kind[2].y * kind[2].z)


## The test driver objects to the clears that Direct3D 12 gets wrong.
func test_a_buffer_grows_by_one_number(backend):
	var numbers = make_buffer(100)
	var adder = make_adder(backend, numbers)
	for count in range(101, 109):
		adder.dispatch()
		numbers.count = count
	equal((await contents(numbers)).slice(99), uints(range(8, -1, -1)))


func test_every_kind_of_texture_is_cleared_to_a_colour(backend):
	var source := """layout(local_size_x = 8, local_size_y = 8) in;
	layout(binding = 0, r32f) uniform image%s field;
	void main() {
		%s at = %s(gl_GlobalInvocationID);
		imageStore(field, at, imageLoad(field, at) + 1.0);
	}"""
	for kind in [
		["2D", "ivec2", ComputeTexture.TYPE_2D, Vector3i(1000, 700, 1)],
		["2DArray", "ivec3", ComputeTexture.TYPE_2D_ARRAY, Vector3i(9, 5, 3)],
		["3D", "ivec3", ComputeTexture.TYPE_3D, Vector3i(9, 5, 6)],
	]:
		var texture: ComputeTexture = add(ComputeTexture.new())
		texture.type = kind[2]
		texture.size = kind[3]
		var raise = kernel_of(source % [kind[0], kind[1], kind[1]], backend, {field = texture})
		raise.dispatch()
		texture.clear(Color(0.75, 0, 0))
		raise.dispatch()
		var texels: PackedByteArray = await texture.read_bytes().wait_async()
		equal(texels.to_float32_array().count(1.75), kind[3].x * kind[3].y * kind[3].z, kind[0])


func test_an_integer_image_is_made_for_atomics(backend):
	var source := """layout(local_size_x = 64) in;
	layout(binding = 0, r32ui) uniform uimage2D hits;
	void main() { imageAtomicAdd(hits, ivec2(0), 1u); }"""
	var texture: ComputeTexture = add(ComputeTexture.new())
	texture.size = Vector3i.ONE
	kernel_of(source, backend, {hits = texture}).dispatch(200)
	equal((await texture.read_bytes().wait_async()).decode_u32(0), 200)
	var is_needed: bool = Engine.get_version_info().hex >= 0x040500 and ComputeServer.has_device()
	if is_needed and RenderingServer.is_on_render_thread():
		var format := RenderingServer.get_rendering_device().texture_get_format(texture.get_rid())
		check(format.usage_bits & RenderingDevice.TEXTURE_USAGE_STORAGE_ATOMIC_BIT, "for Metal")


func test_what_godot_does_not_enable_is_refused(backend):
	var is_vulkan := RenderingServer.get_current_rendering_driver_name() == "vulkan"
	if not is_vulkan or backend == ComputeServer.BACKEND_CPU or not ComputeServer.has_device():
		skip("it needs a Vulkan device")
		return
	var types := "#extension GL_EXT_shader_explicit_arithmetic_types : require\n"
	var sources := [
		"layout(binding = 0) buffer D { uint8_t data[]; }; void main() { data[0] = uint8_t(1); }",
		(
			"#extension GL_EXT_shader_atomic_int64 : require\n"
			+ "layout(binding = 0) buffer D { uint64_t data[]; }; void main() { atomicAdd(data[0], 1ul); }"
		),
	]
	for source in sources:
		expect_error("the shader needs", "Godot does not enable")
		var job: ComputeJob = kernel_of(types + source, backend, {data = make_buffer(8)}).dispatch()
		await job.wait_async()
		equal(job.error, ERR_UNAVAILABLE)


func test_waiting_for_a_busy_gpu_does_not_shrink_the_slices():
	if not OS.has_environment("TEST_DRIVER"):
		skip("it needs the test driver")
		return
	var adder = make_adder(ComputeServer.BACKEND_BACKGROUND, make_buffer(1 << 17))
	adder.dispatch().wait()
	var path := OS.get_user_data_dir().path_join("submissions")
	for dropped in ["nothing", "timestamps"]:
		FileAccess.open(path, FileAccess.WRITE).close()
		var settings := {COUNT = path, WAIT_MS = "30", DROP = dropped}
		for key in settings:
			OS.set_environment("TEST_DRIVER_" + key, settings[key])
		adder.dispatch().wait()
		for key in settings:
			OS.unset_environment("TEST_DRIVER_" + key)
		var submissions := FileAccess.get_file_as_string(path).count("s")
		check(submissions in range(1, 13), "%d submissions without %s" % [submissions, dropped])


func test_the_library_is_right_on_a_device_whose_barriers_are_not(backend):
	if OS.get_environment("TEST_TARGET") != "minimum":
		skip("it needs the test driver over lavapipe")
		return
	var arguments := ["--path", ProjectSettings.globalize_path("res://"), "--audio-driver", "Dummy"]
	arguments += ["--script", "res://cases/platforms/broken_barriers.gd", "--", str(backend)]
	var output := []
	equal(OS.execute(OS.get_executable_path(), arguments, output, true), 0)
	equal(output[0].count("barrier() gives wrong results on"), 1, output[0])
	check(output[0].count(": right") == 3 and "ERROR" not in output[0], output[0])


func test_a_read_that_the_device_has_not_done_fails(backend):
	if not OS.has_environment("TEST_DRIVER"):
		skip("it needs the test driver")
		return
	var numbers = make_buffer(floats([1, 2]))
	await make_kernel("double", backend, {data = numbers}).dispatch().wait_async()
	expect_error("did not finish a read")
	OS.set_environment("TEST_DRIVER_DROP", "copies")
	var job: ComputeJob = numbers.read()
	await job.wait_async()
	OS.unset_environment("TEST_DRIVER_DROP")
	equal([job.error, job.result], [ERR_UNAVAILABLE, null])
	equal(await contents(numbers), floats([2, 4]))


# The copies to the texture's sRGB twin are all that these frames do, and each needs a barrier.
func test_a_lent_texture_that_nothing_draws():
	if not ComputeServer.has_device():
		skip("only a device lends its textures")
		return
	var source := """layout(local_size_x = 8, local_size_y = 8) in;
	layout(binding = 0, rgba8) writeonly uniform image2D picture;
	void main() { imageStore(picture, ivec2(gl_GlobalInvocationID), vec4(1, 0, 1, 1)); }"""
	var texture: ComputeTexture = add(ComputeTexture.new())
	await kernel_of(source, ComputeServer.BACKEND_FRAME, {picture = texture}).run().wait_async()
	var view = texture.get_texture()
	# A script may write through the RID, so the texture is copied in every frame.
	check(texture.get_rid().is_valid())
	await frames(8)
	await until(func(): return view.get_width() > 1)
	equal(view.get_image().get_pixel(3, 3), Color.MAGENTA)
