extends ComputeCase
## What only the CPU backend does.

const CPU := ComputeServer.BACKEND_CPU


func configurations():
	return ["forward", "headless", "compatibility"]


func test_it_takes_over_with_no_device():
	var before = stat("live_rids")
	for backend in [ComputeServer.BACKEND_FRAME, ComputeServer.BACKEND_BACKGROUND]:
		var numbers = make_buffer(PackedFloat32Array([1, 2]))
		await make_kernel("double", backend, {data = numbers}).dispatch().wait_async()
		equal(numbers.get_data(), PackedFloat32Array([2, 4]))
	equal(stat("live_rids") > before, ComputeServer.has_device())
	equal(ComputeServer.has_device(), RenderingServer.get_rendering_device() != null)
	if OS.get_environment("TEST_TARGET") not in ["minimum", "swiftshader"]:
		check(ComputeServer.get_limits().max_workgroup_invocations >= 1024)


func test_a_pipeline_mixes_backends():
	var pipeline = make_pipeline()
	var numbers = make_buffer(PackedFloat32Array([1, 3]), pipeline)
	for backend in [CPU, ComputeServer.BACKEND_FRAME, CPU, ComputeServer.BACKEND_BACKGROUND, CPU]:
		make_kernel("double", backend, {}, pipeline)
	pipeline.iterations = 2
	await pipeline.run().wait_async()
	equal(numbers.get_data(), PackedFloat32Array([1024, 3072]))


func test_accesses_out_of_range_read_zero_and_store_nothing():
	var numbers = make_buffer(PackedFloat32Array([1, 2, 3]))
	var kernel = make_kernel("cpu/shift", CPU, {data = numbers})
	kernel.set_shader_parameter("reach", 1000000)
	equal(kernel.dispatch().wait(), true)
	equal(numbers.get_data(), PackedFloat32Array([0, 0, 0]))


func test_check_bounds_names_the_first_access_out_of_range(backend):
	var kernel = make_kernel("cpu/shift", backend, {data = make_buffer(100)})
	kernel.check_bounds = true
	equal(await kernel.dispatch().wait_async(), true)
	kernel.set_shader_parameter("reach", 3)
	var message = 'invocation (97, 0, 0) used index 100 of port "numbers", whose length is 100'
	expect_error("Shift (shift.glsl)", message)
	var job = kernel.dispatch()
	equal(await job.wait_async(), null)
	equal(job.error, ERR_INVALID_DATA)
	check(message in job.error_message, job.error_message)


func test_check_bounds_stops_a_pipeline_at_the_faulty_stage(backend):
	var pipeline = make_pipeline(backend)
	var numbers = make_buffer(PackedFloat32Array([1, 2, 3]), pipeline)
	make_kernel("double", 0, {}, pipeline)
	var shift = make_kernel("cpu/shift", 0, {data = numbers}, pipeline)
	make_kernel("double", 0, {}, pipeline)
	shift.set_shader_parameter("reach", 1)
	await pipeline.run().wait_async()
	equal(numbers.get_data().slice(0, 2), PackedFloat32Array([8, 12]))
	# On a device, what lies past the end is undefined.
	if backend == CPU:
		equal(numbers.get_data()[2], 0.0)
	shift.check_bounds = true
	expect_error("Shift (shift.glsl)", 'invocation (2, 0, 0) used index 3 of port "numbers"')
	var job = pipeline.run()
	await job.wait_async()
	equal(job.error, ERR_INVALID_DATA)
	shift.set_shader_parameter("reach", 0)
	numbers.set_data(PackedFloat32Array([1]))
	equal(await pipeline.run().wait_async(), true)
	equal(numbers.get_data(), PackedFloat32Array([4]))


func test_an_endless_loop_yields_to_cancel():
	var job = make_kernel("cpu/endless", CPU, {data = make_buffer(4096)}).dispatch()
	await frames(3)
	OS.delay_msec(30)
	check(not job.is_done())
	job.cancel()
	equal(job.error, ERR_SKIP)
	var next = ComputeServer.run(shader("double"), {data = PackedFloat32Array([4])}, null, CPU)
	equal(next.wait(), {data = PackedFloat32Array([8])})


func test_an_unsupported_feature_is_refused_when_the_shader_is_set():
	var kernel = make_kernel("double", CPU)
	expect_error("wide.glsl", "the CPU backend does not support 64-bit integers")
	kernel.shader = shader("cpu/wide")
	equal(kernel.shader, shader("double"))
	expect_error("wide.glsl", "the CPU backend does not support 64-bit integers")
	refused(ComputeServer.run(shader("cpu/wide"), {data = 4}, null, CPU), ERR_UNAVAILABLE)


func test_results_do_not_depend_on_the_thread_count():
	var results = []
	for threads in [1, 2, 5]:
		ComputeServer.cpu_threads = threads
		results.append(ComputeServer.run(shader("cpu/wander"), {data = 50000}, null, CPU).wait())
	ComputeServer.cpu_threads = 0
	check(results[0].data[49999] != 0.0)
	equal(results[1], results[0])
	equal(results[2], results[0])
	expect_error("cpu_threads", "-1")
	ComputeServer.cpu_threads = -1
	equal(ComputeServer.cpu_threads, 0)
