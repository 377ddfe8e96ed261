extends CoreCase
## Every job ends exactly once, whatever happens around it.


func test_a_job_signals_once_and_never_inside_its_call(backend):
	var buffer = make_buffer(floats([1]))
	var kernel = make_kernel("double", backend, {data = buffer})
	expect_error("-1")
	var jobs = [
		buffer.read(), kernel.dispatch(), buffer.read(), kernel.dispatch(0), kernel.dispatch(-1)
	]
	var heard = jobs.map(func(job): return record(job.completed))
	jobs[2].wait()
	await frames(8)
	equal(heard, [[floats([1])], [true], [floats([2])], [true], [null]])
	equal(await jobs[2].wait_async(), floats([2]))
	equal(await jobs[4].wait_async(), null)
	equal(
		[jobs[2].is_done(), jobs[2].get_progress(), jobs[2].error, jobs[2].error_message],
		[true, 1.0, OK, ""]
	)


func test_a_job_that_nobody_holds_still_signals(backend):
	var heard = record(ComputeServer.run(shader("double"), {data = [1]}, null, backend).completed)
	await until(func(): return heard == [{data = floats([2])}])


func test_jobs_end_while_paused_or_with_nothing_drawn(backend):
	var totals = make_buffer([0])
	var adder = make_adder(backend, totals)
	var states = [
		[get_tree(), "paused", true],
		[RenderingServer, "render_loop_enabled", false],
		[OS, "low_processor_usage_mode", true]
	]
	for index in states.size():
		var state = states[index]
		state[0].set(state[1], state[2])
		await frames(3)
		await adder.dispatch().wait_async()
		equal(await contents(totals), uints([index + 1]))
		state[0].set(state[1], not state[2])


func test_a_handler_may_wait_and_start_more_work(backend):
	var totals = make_buffer([0])
	var adder = make_adder(backend, totals)
	var seen = []
	var job = adder.dispatch()
	var handler = func(_result):
		seen.append(job.wait())
		adder.dispatch()
		seen.append(totals.get_data())
	job.completed.connect(handler, CONNECT_ONE_SHOT)
	await until(func(): return seen == [true, uints([2])])


func test_cancelling_an_ended_job_changes_nothing(backend):
	var job = ComputeServer.run(shader("double"), {data = [1]}, null, backend)
	job.wait()
	job.cancel()
	equal([job.error, job.result], [OK, {data = floats([2])}])


func test_cancel_ends_the_job_and_its_readers_but_no_others(backend):
	var hashes = make_buffer()
	var long = start_long_job(hashes)
	var copy = make_buffer(4)
	var reader = make_kernel("copy", backend, {source = hashes, target = copy}).dispatch()
	var second_hand = copy.read()
	var unrelated = ComputeServer.run(shader("double"), {data = [1]}, null, backend)
	var heard = record(long.completed)
	long.cancel()
	long.cancel()
	for job in [long, reader, second_hand]:
		equal(await job.wait_async(), null)
		equal(job.error, ERR_SKIP)
	equal(await unrelated.wait_async(), {data = floats([2])})
	await frames(2)
	equal(heard, [null])
	copy.write([5])
	make_adder(backend, copy).dispatch()
	equal(copy.get_data(), uints([6, 1, 1, 1]), "the buffers stay usable")


func test_cancelling_a_queued_job_keeps_the_writes_around_it(backend):
	var long = start_long_job()
	var totals = make_buffer([1, 2])
	var queued = make_adder(ComputeServer.BACKEND_BACKGROUND, totals).dispatch()
	totals.write([7], 1)
	queued.cancel()
	make_adder(backend, totals, 10).dispatch()
	long.cancel()
	equal(await contents(totals), uints([11, 17]))


func test_a_long_job_shows_progress_and_stops_within_a_slice():
	var hashes = make_buffer()
	var job = start_long_job(hashes)
	await until(func(): return job.get_progress() > 0.0)
	check(job.get_progress() < 1.0 and not job.is_done())
	job.cancel()
	check(hashes.read(0, 1).wait()[0] != 0, "nothing is rolled back")
	equal(hashes.read(hashes.count - 1).wait(), uints([0]))


func test_a_sliced_job_equals_one_dispatch():
	var inputs = {hashes = 100_001, rounds = 1000}
	var job = ComputeServer.run(shader("churn"), inputs, inputs.hashes)
	var progress = [0.0]
	while not job.is_done():
		check(job.get_progress() >= progress[-1])
		progress.append(job.get_progress())
		await frames(1)
	var whole = ComputeServer.run(
		shader("churn"), inputs, inputs.hashes, ComputeServer.BACKEND_FRAME
	)
	equal(job.result, whole.wait())


func test_more_work_than_the_queues_hold_is_refused_with_err_busy(backend):
	var pipeline = make_pipeline(backend)
	var totals = make_buffer([0], pipeline, "Totals")
	make_adder(0, null, 1, pipeline)
	var limit = ComputeServer.get_limits().max_commands
	pipeline.iterations = limit + 1
	expect_error("Pipeline", limit)
	refused(pipeline.run(), ERR_BUSY)
	pipeline.iterations = 2
	pipeline.run()
	equal(totals.get_data(), uints([2]))
