extends CoreCase
## Work waits only for what it uses, and the most urgent goes first.

const BACKGROUND := ComputeServer.BACKEND_BACKGROUND


## A long job that has begun, so that work of the same priority stands behind it.
func start_blocker(hashes = make_buffer()):
	var job = start_long_job(hashes)
	await until(func(): return job.get_progress() > 0.0)
	return job


func test_a_higher_priority_takes_over_from_a_running_job():
	var long = await start_blocker()
	var totals = make_buffer([1])
	var adder = make_adder(BACKGROUND, totals)
	adder.priority = 1
	var job = adder.dispatch()
	equal(job.priority, 1)
	equal(await job.wait_async(), true)
	equal(await contents(totals), uints([2]))
	var progress = long.get_progress()
	await until(func(): return long.get_progress() > progress)
	check(not long.is_done())


func test_a_queued_job_can_be_raised_and_a_running_one_lowered():
	var long = await start_blocker()
	var jobs = range(2).map(func(_each): return make_adder(BACKGROUND, make_buffer(1)).dispatch())
	await frames(5)
	check(not jobs[0].is_done() and not jobs[1].is_done())
	jobs[1].priority = 5
	await jobs[1].wait_async()
	check(not jobs[0].is_done())
	long.priority = -1
	equal(await jobs[0].wait_async(), true)
	check(not long.is_done())


func test_what_an_urgent_job_waits_for_inherits_its_priority():
	var long = await start_blocker()
	var trace = make_buffer([0], self, "Trace")
	var pipeline = make_pipeline(BACKGROUND)
	for digit in [1, 2, 3]:
		var kernel = make_digit(digit, pipeline)
		kernel.bind("trace", trace)
		kernel.priority = [-4, 0, 9][digit - 1]
		kernel.dispatch()
	equal(await contents(trace), uints([123]), "nothing overtakes on one buffer")
	check(not long.is_done())


func test_a_read_passes_on_only_a_priority_that_was_set():
	var hashes = make_buffer()
	var long = await start_blocker(hashes)
	long.priority = -2
	var read = hashes.read(0, 1)
	var adder = make_adder(BACKGROUND, make_buffer(1))
	adder.priority = -1
	equal(await adder.dispatch().wait_async(), true)
	read.priority = 0
	var held = adder.dispatch()
	var progress = long.get_progress()
	await until(func(): return long.get_progress() > progress)
	check(not held.is_done())


func test_a_nested_stage_takes_the_priority_of_its_run():
	var long = await start_blocker()
	var pipeline = make_pipeline(BACKGROUND)
	var totals = make_buffer([0], pipeline, "Totals")
	make_adder(0, null, 1, make_pipeline(0, pipeline)).priority = -9
	pipeline.priority = 2
	await pipeline.run().wait_async()
	equal(await contents(totals), uints([1]))
	check(not long.is_done())


func test_a_priority_past_32_bits_is_refused():
	var adder = make_adder(0, null)
	adder.priority = 3
	expect_error("Add", "priority")
	adder.priority = 1 << 40
	equal(adder.priority, 3)


func test_a_frame_kernel_takes_a_finished_result_past_a_long_job():
	var totals = make_buffer([0])
	var adder = make_adder(BACKGROUND, totals)
	await adder.dispatch().wait_async()
	var long = await start_blocker()
	adder.backend = ComputeServer.BACKEND_FRAME
	adder.dispatch()
	equal(await contents(totals), uints([2]))
	check(not long.is_done())


func test_a_stage_that_waits_for_a_long_job_holds_up_no_other():
	var hashes = make_buffer()
	await start_blocker(hashes)
	var ports = {source = hashes, target = make_buffer(4)}
	var waiting = make_kernel("copy", ComputeServer.BACKEND_FRAME, ports).dispatch()
	var totals = make_buffer([0])
	for backend in [ComputeServer.BACKEND_FRAME, ComputeServer.BACKEND_CPU]:
		make_adder(backend, totals).dispatch()
	equal(await contents(totals), uints([2]))
	check(not waiting.is_done())


func test_physics_loses_no_tick_beside_a_long_job(backend):
	if backend == BACKGROUND:
		skip("BACKGROUND skips steps by design")
		return
	var pipeline = make_pipeline(backend)
	var totals = make_buffer([0], pipeline, "Totals")
	make_adder(0, null, 1, pipeline)
	await pipeline.run().wait_async()
	var long = await start_blocker()
	await get_tree().process_frame
	var first = Engine.get_physics_frames()
	pipeline.run_mode = ComputePipeline.RUN_PHYSICS
	await until(func(): return Engine.get_physics_frames() >= first + 30)
	pipeline.run_mode = ComputePipeline.RUN_MANUAL
	var ticks = Engine.get_physics_frames() - first
	equal(await contents(totals), uints([1 + ticks]))
	equal(pipeline.skipped_runs, 0)
	check(not long.is_done())


func make_stuck_pipeline(hashes):
	var pipeline = make_pipeline(ComputeServer.BACKEND_FRAME)
	make_kernel("copy", 0, {source = hashes, target = make_buffer(4)}, pipeline)
	pipeline.warm_up().wait()
	return pipeline


func test_physics_skips_counts_and_warns_once_when_a_second_behind():
	var hashes = make_buffer()
	await start_blocker(hashes)
	var pipeline = make_stuck_pipeline(hashes)
	var before = stat("jobs_in_flight")
	expect_warning("Pipeline", "a second behind", "skipped_runs")
	pipeline.run_mode = ComputePipeline.RUN_PHYSICS
	await until(func(): return pipeline.skipped_runs >= 5)
	pipeline.run_mode = ComputePipeline.RUN_MANUAL
	near(stat("jobs_in_flight") - before, Engine.physics_ticks_per_second, 1)


func test_a_changed_max_frames_in_flight_still_rules():
	var hashes = make_buffer()
	await start_blocker(hashes)
	var pipeline = make_stuck_pipeline(hashes)
	var before = stat("jobs_in_flight")
	pipeline.max_frames_in_flight = 1
	pipeline.run_mode = ComputePipeline.RUN_PROCESS
	await frames(10)
	pipeline.run_mode = ComputePipeline.RUN_MANUAL
	var runs = stat("jobs_in_flight") - before
	check(runs <= 2, "%d runs" % runs)
	equal(runs + pipeline.skipped_runs, 10)


func test_a_cancel_stops_at_an_overwrite(backend):
	var hashes = make_buffer()
	var long = await start_blocker(hashes)
	var scratch = make_buffer(4, self, "Scratch")
	var stale = make_kernel("copy", backend, {source = hashes, target = scratch}).dispatch()
	var stale_read = scratch.read()
	var ports = {source = make_buffer([1, 2, 3, 4]), target = scratch}
	make_kernel("copy", backend, ports).dispatch()
	var after_a_kernel = scratch.read()
	scratch.set_data([5])
	var after_a_write = scratch.read()
	long.cancel()
	equal(await after_a_write.wait_async(), uints([5]))
	equal(await after_a_kernel.wait_async(), uints([1, 2, 3, 4]))
	equal([stale.error, stale_read.error], [ERR_SKIP, ERR_SKIP])


func test_a_dispatch_over_the_live_elements_is_no_overwrite(backend):
	var hashes = make_buffer()
	var long = await start_blocker(hashes)
	var target = make_buffer(4, self, "Target")
	make_kernel("copy", backend, {source = hashes, target = target}).dispatch()
	target.counter = make_buffer([1])
	make_kernel("copy", backend, {source = make_buffer([1]), target = target}).dispatch()
	var read = target.read_bytes()
	long.cancel()
	equal(read.error, ERR_SKIP)


func test_queue_dispatch_keeps_call_order_and_each_calls_parameters(backend):
	var trace = make_buffer([0], self, "Trace")
	var kernel = make_kernel("append_digit", backend, {trace = trace})
	var reads = []
	for digit in range(1, 7):
		kernel.set_shader_parameter("digit", digit)
		if digit == 4:
			kernel.dispatch()
		else:
			equal(kernel.queue_dispatch(), OK)
		if digit == 2:
			reads.append(trace.read())
	equal(await contents(trace), uints([123456]))
	equal(await reads[0].wait_async(), uints([12]))


func test_queue_dispatch_takes_a_size_and_refuses_as_dispatch_does(backend):
	var totals = make_buffer([0, 0, 0])
	var adder = make_adder(backend, totals)
	equal(adder.queue_dispatch(2), OK)
	expect_error("Add", "-1")
	equal(adder.queue_dispatch(-1), ERR_INVALID_PARAMETER)
	equal(adder.queue_dispatch(1), OK)
	adder.bind("totals", null)
	expect_error("Add", "totals")
	equal(adder.queue_dispatch(), ERR_UNCONFIGURED)
	equal(await contents(totals), uints([2, 1, 0]))


func test_a_queued_dispatch_that_fails_later_is_logged():
	var kernel = make_kernel("cpu/shift", 0, {numbers = make_buffer(100)})
	kernel.check_bounds = true
	kernel.set_shader_parameter("reach", 3)
	expect_error("Shift", "index")
	equal(kernel.queue_dispatch(), OK)
	await until(func(): return stat("jobs_in_flight") == 0)
	await frames(2)


func test_a_cancelled_job_holds_up_nothing_and_keeps_no_memory():
	var long = await start_blocker()
	var totals = make_buffer([0])
	var adder = make_adder(BACKGROUND, totals)
	await adder.warm_up().wait_async()
	adder.dispatch().cancel()
	make_adder(ComputeServer.BACKEND_FRAME, totals, 5).dispatch()
	equal(await contents(totals), uints([5]))
	for turn in 40:
		var large = make_buffer(1 << 24)
		adder.bind("totals", large)
		var job = adder.dispatch()
		job.cancel()
		equal(job.error, ERR_SKIP)
		await large.read(0, 1).wait_async()
		large.free()
	check(not long.is_done())


func test_a_cancelled_job_lends_its_priority_no_longer():
	var hashes = make_buffer()
	var long = await start_blocker(hashes)
	var urgent = make_adder(BACKGROUND, hashes).dispatch(1)
	urgent.priority = 10
	var other = make_adder(BACKGROUND, make_buffer(1)).dispatch()
	other.priority = 5
	urgent.cancel()
	equal(await other.wait_async(), true)
	check(not long.is_done())


func test_auto_read_follows_what_was_written_before_a_cancelled_job():
	var hashes = make_buffer()
	hashes.auto_read_count = 1
	hashes.auto_read = true
	var heard = record(hashes.data_ready)
	var long = await start_blocker(hashes)
	await frames(3)
	long.cancel()
	await until(func(): return not heard.is_empty())
	equal(heard[-1], hashes.read(0, 1).wait())


func test_a_queued_dispatch_that_fails_takes_no_other_with_it():
	var target = make_buffer(2, self, "Target")
	var source = make_buffer([7, 8])
	var kernel = make_kernel("copy", 0, {source = source, target = target})
	kernel.check_bounds = true
	expect_error("Copy", "index 2")
	kernel.queue_dispatch(3)
	kernel.queue_dispatch(2)
	equal(await contents(target), uints([7, 8]))
	await frames(2)


func test_a_run_that_leaves_out_an_unfinished_stage_shares_its_fate():
	var long = await start_blocker()
	var adder = make_adder(BACKGROUND, make_buffer([0]))
	adder.only_when_changed = true
	var runs = [adder.run(), adder.run()]
	await frames(3)
	check(not runs[1].is_done())
	runs[0].cancel()
	equal(runs[1].error, ERR_SKIP)
	runs = [adder.run(), adder.run()]
	long.cancel()
	equal([await runs[1].wait_async(), runs[0].wait()], [true, true])
