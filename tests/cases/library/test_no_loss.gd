extends LibraryCase
## Looking, a refused run and a cancel lose nothing, in any library stage.


## Stages by class, each with an output that a run would resize or retype, and those outputs.
func make_stages(backend, pipeline):
	var input = make_buffer(PackedFloat32Array([6, 5]), pipeline, "Input")
	var outputs = range(4).map(func(_each): return make_buffer(PackedFloat32Array([1, 2, 3])))
	var points = make_buffer(PackedVector2Array([Vector2.ONE]), pipeline, "Points")
	var noise = {noise = FastNoiseLite.new(), size = Vector3i(2, 1, 1), output = outputs[3]}
	make_stage(ComputeReduce, backend, {input = input, output = outputs[0]}, pipeline)
	make_stage(ComputeScan, backend, {input = input, output = outputs[1]}, pipeline)
	var compact = {input = input, flags = input, output = outputs[2]}
	make_stage(ComputeCompact, backend, compact, pipeline)
	make_stage(ComputeNoise, backend, noise, pipeline)
	make_stage(ComputeSort, backend, {keys = input}, pipeline)
	make_stage(ComputeGrid, backend, {agents = points, radius = 1.0}, pipeline)
	return outputs


func check_untouched(pipeline, outputs):
	equal(pipeline.get_node("Input").get_data(), PackedFloat32Array([6, 5]))
	for output in outputs:
		equal([output.get_data(), output.counter], [PackedFloat32Array([1, 2, 3]), null])


func test_warnings_and_warming_up_change_nothing(backend):
	var pipeline = make_pipeline(backend)
	var outputs = make_stages(backend, pipeline)
	for node in [pipeline] + pipeline.get_children():
		if node.has_method("warm_up"):
			node.get_warnings()
			equal(await node.warm_up().wait_async(), true)
	check_untouched(pipeline, outputs)
	await pipeline.run().wait_async()
	equal(outputs.map(func(output): return output.count), [1, 2, 2, 2], "a run does resize")


func test_a_run_that_a_later_stage_refuses_changes_nothing(backend):
	var pipeline = make_pipeline(backend)
	var outputs = make_stages(backend, pipeline)
	make_kernel("double", backend, {}, pipeline)
	expect_error("Double", "data")
	refused(pipeline.run())
	check_untouched(pipeline, outputs)


func test_a_run_that_the_queues_refuse_changes_nothing(backend):
	var pipeline = make_pipeline(backend)
	var outputs = make_stages(backend, pipeline)
	pipeline.iterations = ComputeServer.get_limits().max_commands
	expect_error("Pipeline", "limit")
	refused(pipeline.run(), ERR_BUSY)
	check_untouched(pipeline, outputs)


func test_a_first_run_may_have_many_iterations(backend):
	var pipeline = make_pipeline(backend)
	var outputs = make_stages(backend, pipeline)
	pipeline.iterations = 20
	equal(await pipeline.run().wait_async(), true)
	equal(outputs[1].get_data(), PackedFloat32Array([0, 5]))


func test_a_counter_that_a_scan_takes_away_comes_back_for_a_compaction(backend):
	var pipeline = make_pipeline(backend)
	var input = make_buffer(PackedInt32Array([0, 2, 3]))
	var sums = make_buffer()
	make_stage(ComputeScan, backend, {input = input, output = sums, inclusive = true}, pipeline)
	make_stage(ComputeCompact, backend, {input = sums, flags = sums, output = sums}, pipeline)
	for run in 3:
		pipeline.run()
		equal(sums.get_data(), PackedInt32Array([2, 5]))
	equal(sums.get_child_count(true), 1)


func test_a_handler_may_run_the_pipeline_that_is_making_a_counter(backend):
	var pipeline = make_pipeline(backend)
	var data = make_buffer(PackedFloat32Array([1, 0, 3]), pipeline)
	make_stage(ComputeCompact, backend, {input = data, flags = data, output = data}, pipeline)
	var inner = []
	get_tree().node_added.connect(func(_node): inner.append(pipeline.run()), CONNECT_ONE_SHOT)
	equal(await pipeline.run().wait_async(), true)
	equal(await inner[0].wait_async(), true)
	equal(data.get_data(), PackedFloat32Array([1, 3]))


func test_a_cancelled_stage_that_works_in_place_leaves_the_old_or_the_new(backend):
	var before = ints(200_000, 0, 1000)
	var data = make_buffer(before)
	var counter = make_counter(data, before.size())
	var stages = [
		make_stage(ComputeSort, backend, {keys = data}),
		make_stage(ComputeScan, backend, {input = data, output = data}),
		make_stage(ComputeCompact, backend, {input = data, flags = data, output = data}),
	]
	for stage in stages:
		var after = null
		for progress in [1.0, 0.0, 0.2, 0.5, 0.8]:
			counter.write([before.size()])
			data.write(before)
			var job = stage.run()
			if after == null:
				after = data.get_data()
				check(after != before)
			while backend != ComputeServer.BACKEND_FRAME and job.get_progress() < progress:
				OS.delay_usec(50)
			job.cancel()
			check(data.get_data() in [before, after], "%s at %s" % [stage.get_class(), progress])
