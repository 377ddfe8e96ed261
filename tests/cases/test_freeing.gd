extends CoreCase
## Nodes that go away at awkward moments. The runner checks for leaked RIDs and jobs.


func test_freeing_in_every_order_leaves_queued_work_alone(backend):
	for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]]:
		var totals = make_buffer([1])
		var nodes = [totals, make_adder(0, totals), make_pipeline(backend)]
		nodes[2].stages = [nodes[1]] as Array[Node]
		var jobs = [nodes[2].run(), totals.read()]
		for index in order:
			nodes[index].free()
		equal(await jobs[1].wait_async(), uints([2]))
		equal(jobs[0].wait(), true)


func test_freeing_inside_handlers(backend):
	for signal_name in ["job", "data_ready", "completed"]:
		var pipeline = make_pipeline(backend)
		var totals = make_buffer([0], pipeline, "Totals")
		make_adder(0, null, 1, pipeline)
		totals.auto_read = true
		pipeline.run_mode = ComputePipeline.RUN_PROCESS
		var signals = {
			job = pipeline.run().completed,
			data_ready = totals.data_ready,
			completed = pipeline.completed
		}
		# The engine forbids freeing the node that is emitting, so that one is queued.
		var handler = pipeline.free if signal_name == "job" else pipeline.queue_free
		signals[signal_name].connect(func(_value = null): handler.call(), CONNECT_ONE_SHOT)
		var reference = weakref(pipeline)
		await until(func(): return reference.get_ref() == null)


func test_a_freed_buffer_is_an_error_at_its_port(backend):
	var totals = make_buffer([1])
	var adder = make_adder(backend, totals)
	adder.dispatch()
	totals.free()
	expect_error("Add", "totals")
	refused(adder.dispatch())
	equal(adder.get("binding/totals"), null)
	expect_error("copy_from", "a freed object")
	check(make_buffer().copy_from(totals) != OK)
	totals = make_buffer([5])
	adder.bind("totals", totals)
	adder.dispatch()
	equal(totals.get_data(), uints([6]))


func test_a_freed_counter_no_longer_counts(backend):
	var totals = make_buffer(3)
	totals.counter = make_buffer([1])
	var adder = make_adder(backend, totals)
	adder.dispatch()
	totals.counter.free()
	adder.dispatch()
	equal(totals.get_data(), uints([2, 1, 1]))


func test_a_freed_stage_leaves_its_pipeline(backend):
	var pipeline = make_pipeline(backend)
	var trace = make_buffer(1, pipeline, "Trace")
	var first = make_digit(1, pipeline)
	make_digit(2, pipeline)
	pipeline.run()
	first.free()
	pipeline.run()
	equal(trace.get_data(), uints([122]))


func test_500_pipelines_come_and_go(backend):
	var reads = []
	for index in 500:
		var pipeline = make_pipeline(backend)
		var totals = make_buffer([index], pipeline, "Totals")
		make_adder(0, null, 1, pipeline)
		pipeline.run()
		reads.append(totals.read())
		pipeline.free()
	for index in 500:
		equal(await reads[index].wait_async(), uints([index + 1]))


func test_100000_dispatches_keep_a_bounded_number_of_rids(backend):
	var buffers = [make_buffer(1), make_buffer(1)]
	var pipeline = make_pipeline(backend)
	pipeline.iterations = 500
	var adder = make_adder(0, null, 1, pipeline)
	var rids = []
	for batch in 20:
		for index in 10:
			adder.bind("totals", buffers[index % 2])
			pipeline.run()
		equal(await contents(buffers[1]), uints([(batch + 1) * 2500]))
		rids.append(stat("live_rids"))
	check(rids.max() <= rids[0], str(rids))
