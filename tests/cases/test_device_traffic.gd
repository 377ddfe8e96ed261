extends CoreCase
## What moves between the host and the devices, and what waits for what.

const MEGABYTE = 1 << 20


func configurations():
	return ["forward", "threaded"]


func on_device(backend):
	if backend in [ComputeServer.BACKEND_FRAME, ComputeServer.BACKEND_BACKGROUND]:
		return true
	skip("this backend has no device")
	return false


## A buffer that only a device holds. No two of its staging blocks are alike.
func marked(megabytes, backend):
	var buffer = make_buffer(1)
	make_adder(backend, buffer).dispatch()
	# It grows on the device. Vulkan promises no more than 128 MB at a shader's port.
	buffer.count = megabytes * MEGABYTE / 4
	for block in megabytes * 8:
		buffer.write([block + 1], block * MEGABYTE / 32)
	return buffer


func check_blocks(bytes, megabytes):
	equal(bytes.size(), megabytes * MEGABYTE)
	var marks = range(megabytes * 8).map(func(block): return bytes.decode_u32(block * MEGABYTE / 8))
	equal(marks, range(1, megabytes * 8 + 1))


func test_a_read_past_the_staging_pool_arrives_intact(backend):
	if on_device(backend):
		var before = stat("bytes_downloaded")
		check_blocks(await marked(160, backend).read_bytes().wait_async(), 160)
		equal(stat("bytes_downloaded") - before, 160 * MEGABYTE)


func test_reads_that_together_pass_the_staging_pool_arrive_intact(backend):
	if on_device(backend):
		var buffers = range(3).map(func(_index): return marked(50, backend))
		for read in buffers.map(func(buffer): return buffer.read_bytes()):
			check_blocks(await read.wait_async(), 50)


func test_a_read_in_pieces_gives_the_bytes_of_its_call(backend):
	if backend != ComputeServer.BACKEND_FRAME:
		skip("only the main device reads over several frames")
		return
	var rd := RenderingServer.get_rendering_device()
	var zeros = make_buffer(10 * MEGABYTE)
	make_adder(backend, zeros).dispatch()
	var clear_by_script := func(buffer):
		var clear := rd.buffer_clear.bind(buffer.get_rid(), 0, 40 * MEGABYTE)
		RenderingServer.call_on_render_thread(clear)
	var changes := {
		write = func(buffer): buffer.write([7], buffer.count - MEGABYTE / 32),
		clear = func(buffer): buffer.clear(),
		copy = func(buffer): buffer.copy_from(zeros),
		kernel = func(buffer): make_adder(backend, buffer).dispatch(),
		free = func(buffer): buffer.free(),
		script = clear_by_script,
	}
	for change in changes:
		var buffer = marked(40, backend)
		await buffer.read(0, 1).wait_async()
		var before = stat("gpu_bytes")
		var read = buffer.read_bytes()
		await frames(3)
		check(not read.is_done(), change)
		check(stat("gpu_bytes") <= before, "nothing is copied until the buffer changes")
		changes[change].call(buffer)
		check_blocks(await read.wait_async(), 40)


func test_data_moves_only_when_it_is_needed(backend):
	if not on_device(backend):
		return
	var before = ComputeServer.get_stats()
	var moved = func():
		return [
			stat("bytes_uploaded") - before.bytes_uploaded,
			stat("bytes_downloaded") - before.bytes_downloaded
		]
	var totals = make_buffer(range(1000))
	var adder = make_adder(backend, totals)
	totals.get_data()
	equal(moved.call(), [0, 0])
	adder.dispatch()
	await adder.dispatch().wait_async()
	equal(moved.call(), [4000, 0])
	check(stat("gpu_bytes") >= before.gpu_bytes + 4000)
	totals.read(5, 10).wait()
	equal(moved.call(), [4000, 40])
	totals.get_data()
	totals.get_data()
	equal(moved.call(), [4000, 4040])
	totals.write([1])
	adder.dispatch().wait()
	equal(moved.call(), [4004, 4040])


func test_a_background_read_downloads_only_live_elements():
	var totals = make_buffer(100_000)
	totals.counter = make_buffer([9])
	make_adder(ComputeServer.BACKEND_BACKGROUND, totals.counter).dispatch()
	make_adder(ComputeServer.BACKEND_BACKGROUND, totals).dispatch()
	var before = stat("bytes_downloaded")
	equal(totals.read().wait().size(), 10)
	check(stat("bytes_downloaded") - before <= 44)


func test_frame_work_does_not_wait_for_unrelated_background_work():
	var long = start_long_job()
	var job = ComputeServer.run(shader("double"), {data = [1]}, null, ComputeServer.BACKEND_FRAME)
	equal(await job.wait_async(), {data = floats([2])})
	check(not long.is_done())
	long.cancel()


func test_a_worker_may_not_wait_for_frame_work():
	var totals = make_buffer([0])
	make_adder(ComputeServer.BACKEND_FRAME, totals).dispatch()
	var read = totals.read()
	var thread = Thread.new()
	expect_error("FRAME", "main thread")
	thread.start(read.wait)
	equal(thread.wait_to_finish(), null)
	equal(await read.wait_async(), uints([1]))


## Queues background work that cannot start before the main device has delivered its input.
func hold_up_the_background():
	var totals = make_buffer([0])
	make_adder(ComputeServer.BACKEND_FRAME, totals).dispatch()
	make_adder(ComputeServer.BACKEND_BACKGROUND, totals).dispatch()
	return totals.read()


func test_a_worker_waits_its_turn_behind_work_that_needs_the_main_device():
	var thread = Thread.new()
	var job = hold_up_the_background()
	var references = job.get_reference_count()
	thread.start(job.wait)
	while job.get_reference_count() == references and thread.is_alive():
		OS.delay_msec(1)
	# A Callable holds no reference, so from here on only the call keeps the job.
	job = null
	await until(func(): return not thread.is_alive())
	equal(thread.wait_to_finish(), uints([2]))


func test_a_worker_gives_up_rather_than_deadlock_with_the_main_thread():
	var job = hold_up_the_background()
	var thread = Thread.new()
	expect_error("FRAME", "main thread")
	thread.start(job.wait)
	equal(thread.wait_to_finish(), null)
	equal(await job.wait_async(), uints([2]))


func test_a_worker_does_not_wait_behind_unrelated_work_that_needs_the_main_device():
	hold_up_the_background()
	var thread = Thread.new()
	thread.start(ComputeServer.run(shader("double"), {data = [1]}).wait)
	equal(thread.wait_to_finish(), {data = floats([2])})


func test_a_steady_simulation_makes_no_new_rids():
	var pipeline = make_pipeline(ComputeServer.BACKEND_FRAME)
	var agents = make_buffer(100, pipeline, "AgentData")
	agents.history = 1
	agents.auto_read_field = "age"
	agents.auto_read = true
	make_kernel("step", 0, {}, pipeline)
	var heard = record(agents.data_ready)
	await pipeline.warm_up().wait_async()
	pipeline.run_mode = ComputePipeline.RUN_PROCESS
	await frames(20)
	var before = [stat("live_rids"), stat("gpu_bytes")]
	await frames(60)
	equal([stat("live_rids"), stat("gpu_bytes")], before)
	check(heard.size() > 70)
	near(heard.map(func(ages): return ages[99]), range(1, heard.size() + 1))


func test_a_shader_that_cannot_be_rewritten_runs_with_one_warning(backend):
	if not on_device(backend) or not has_a_desktops_limits():
		return
	var numbers = make_buffer(floats([1, 2, 3, 4]))
	expect_warning("last_set.glsl", "length")
	var kernel = make_kernel("last_set", backend, {data = numbers})
	kernel.dispatch()
	kernel.dispatch()
	equal(numbers.get_data(), floats([4, 8, 12, 16]))


func test_the_debugger_has_monitors():
	ComputeServer.run(shader("double"), {data = [1]}).wait()
	await frames(2)
	var values = {}
	for monitor in Performance.get_custom_monitor_names():
		values[monitor.get_slice("/", 1).to_snake_case()] = Performance.get_custom_monitor(monitor)
	for key in ["bytes_uploaded", "bytes_downloaded", "gpu_bytes", "jobs_in_flight"]:
		equal(values.get(key), stat(key), str(values))
