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
