extends CoreCase
## Programs are compiled on other threads, and shared.

const SCALE := """#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { float data[]; };
void main() { data[gl_GlobalInvocationID.x] *= %d.0; }"""


func test_warm_up_runs_nothing_and_needs_no_resources(backend):
	var pipeline = make_pipeline(backend)
	var totals = make_buffer([1], pipeline, "Totals")
	make_adder(0, null, 1, pipeline)
	var unbound = make_kernel("double", backend)
	for stage in [pipeline, unbound]:
		equal(await stage.warm_up().wait_async(), true)
	equal(await contents(totals), uints([1]))
	pipeline.run()
	equal(await contents(totals), uints([2]))


func test_warm_up_does_not_wait_for_other_work():
	var long = start_long_job()
	var kernel = make_kernel("double", ComputeServer.BACKEND_BACKGROUND)
	equal(await kernel.warm_up().wait_async(), true)
	check(not long.is_done())


func test_warm_up_names_a_shader_that_cannot_run(backend):
	var kernel = add(ComputeKernel.new())
	kernel.backend = backend
	expect_error("ComputeKernel", "shader")
	refused(kernel.warm_up(), ERR_UNCONFIGURED)


func test_warm_up_does_not_count_as_a_run(backend):
	var totals = make_buffer([0])
	var adder = make_adder(backend, totals)
	adder.only_when_changed = true
	await adder.warm_up().wait_async()
	adder.run()
	adder.run()
	equal(await contents(totals), uints([1]))


func test_calls_made_while_their_programs_compile_keep_their_order(backend):
	var data = make_buffer(floats([1]))
	var kernel = add(ComputeKernel.new())
	kernel.backend = backend
	var reads = []
	for factor in [2, 3, 5, 7]:
		kernel.shader = ComputeServer.compile(SCALE % factor)
		kernel.bind("data", data)
		kernel.dispatch()
		reads.append(data.read())
	kernel.free()
	data.free()
	await reads[-1].wait_async()
	equal(reads.map(func(read): return read.wait()[0]), [2.0, 6.0, 30.0, 210.0])


func test_any_number_of_shaders_in_turn_stay_compiled():
	if not ComputeServer.has_device():
		skip("only a device counts its programs")
		return
	var files = range(20).map(func(factor): return ComputeServer.compile(SCALE % factor))
	var before = stat("live_rids")
	for factor in files.size():
		equal(ComputeServer.run(files[factor], {data = [1]}).wait().data, floats([factor]))
	check(stat("live_rids") - before >= 2 * files.size(), "a shader and a pipeline for each")
	ComputeServer.release_cached()


func test_one_call_picks_a_version(backend):
	var file = shader("versions")
	for version in {double = 2, triple = 3}.keys():
		var job = ComputeServer.run(file, {data = [1]}, null, backend, version)
		equal((await job.wait_async()).data, floats([2 if version == "double" else 3]))
	expect_error("versions.glsl", "quadruple", "double", "triple")
	refused(ComputeServer.run(file, {data = [1]}, null, backend, "quadruple"))


func test_zero_and_negative_zero_are_different_parameters(backend):
	var signs = make_buffer(1)
	var source := """#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer Signs { uint signs[]; };
layout(push_constant) uniform Push { float x; };
layout(binding = 1) uniform Block { vec2 y; };
void main() { signs[0] = (floatBitsToUint(x) >> 31) + 2 * (floatBitsToUint(y.y) >> 31); }"""
	var kernel := make_kernel_from(source, backend)
	kernel.bind("signs", signs)
	kernel.only_when_changed = true
	var minus_zero = PackedInt32Array([-0x80000000]).to_byte_array().decode_float(0)
	var seen = []
	for values in [[0.0, 0.0], [minus_zero, 0.0], [minus_zero, minus_zero], [0.0, 0.0]]:
		kernel.set_shader_parameter("x", values[0])
		kernel.set_shader_parameter("y", Vector2(0, values[1]))
		kernel.run()
		seen.append(signs.get_data()[0])
	equal(seen, [0, 1, 3, 0])
