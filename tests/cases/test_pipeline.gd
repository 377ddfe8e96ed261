extends CoreCase
## ComputePipeline: order, wiring and parameters.

var pipeline: ComputePipeline
var trace: ComputeBuffer


func prepare(backend, digits = []):
	pipeline = make_pipeline(backend)
	trace = make_buffer(1, pipeline, "Trace")
	return digits.map(func(digit): return make_digit(digit, pipeline))


func traced():
	trace.clear()
	pipeline.run()
	return trace.get_data()[0]


func test_children_run_in_tree_order_as_it_changes(backend):
	var stages = prepare(backend, [1, 2, 3])
	equal(traced(), 123)
	pipeline.move_child(stages[2], 0)
	equal(traced(), 312)
	stages[0].enabled = false
	make_digit(4, pipeline)
	equal(traced(), 324)
	pipeline.iterations = 2
	equal(traced(), 324324)
	pipeline.enabled = false
	equal(traced(), 0)


func test_a_stage_may_be_listed_twice_and_in_several_pipelines(backend):
	var stages = prepare(backend, [1, 2, 3])
	pipeline.stages = [stages[1], stages[0], stages[1]] as Array[Node]
	equal(traced(), 212)
	var first = [pipeline, trace]
	prepare(backend)
	pipeline.stages = [stages[1]] as Array[Node]
	equal(traced(), 2)
	equal(first[1].get_data(), uints([212]))


func test_the_list_of_stages_can_be_edited_in_place(backend):
	var stages = prepare(backend, [1, 2])
	pipeline.stages.append(stages[1])
	equal(traced(), 2)
	pipeline.stages.append(stages[0])
	equal(traced(), 21)


func test_pipelines_nest_and_mix_backends(backend):
	prepare(backend, [1])
	var inner = make_pipeline(0, pipeline)
	inner.iterations = 2
	make_digit(2, inner).backend = ComputeServer.BACKEND_FRAME
	make_digit(3, inner).backend = ComputeServer.BACKEND_BACKGROUND
	make_digit(4, pipeline)
	equal(traced(), 123234)


func test_a_child_run_alone_is_still_wired(backend):
	var stage = prepare(backend, [5])[0]
	stage.dispatch()
	equal(trace.get_data(), uints([5]))


func test_a_stages_value_beats_the_pipelines(backend):
	var stages = prepare(backend, [1, 2])
	stages[1].set_shader_parameter("digit", null)
	equal(pipeline.set_shader_parameter("digit", 7), OK)
	equal(traced(), 17)
	pipeline.set_shader_parameter("digit", 8)
	equal(traced(), 18)
	var other = make_buffer(1)
	equal(pipeline.bind("trace", other), OK)
	stages[0].bind("trace", trace)
	equal(traced(), 1)
	equal(other.get_data(), uints([8]))


func test_wiring_follows_renames_and_prefers_the_nearest(backend):
	prepare(backend)
	var inner = make_pipeline(0, pipeline)
	make_digit(1, inner)
	var nearer = make_buffer(1, inner, "Other")
	equal(traced(), 1)
	nearer.name = "Trace"
	equal(traced(), 0)
	equal(nearer.get_data(), uints([1]))


func test_only_when_changed(backend):
	var stages = prepare(backend, [1, 2])
	stages[0].only_when_changed = true
	equal([traced(), traced()], [12, 2])
	stages[0].set_shader_parameter("digit", null)
	equal([traced(), traced()], [2, 2])
	pipeline.set_shader_parameter("digit", 3)
	equal([traced(), traced()], [32, 2])
	pipeline.only_when_changed = true
	traced()
	equal(traced(), 0)
	stages[1].set_shader_parameter("digit", 4)
	equal([traced(), traced()], [4, 0])
	pipeline.invalidate()
	check(traced() != 0)


func test_a_refused_run_runs_no_stage_and_keeps_changes_pending(backend):
	prepare(backend, [1])[0].only_when_changed = true
	var unbound = make_kernel("double", 0, {}, pipeline)
	expect_error("Pipeline/Double", "double.glsl", "data")
	equal(traced(), 0)
	unbound.enabled = false
	equal(traced(), 1)


func test_names_that_no_stage_declares_are_refused():
	prepare(0, [1])
	expect_error("Pipeline", "digt", "digit")
	check(pipeline.set_shader_parameter("digt", 1) != OK)
	expect_error("Pipeline", "digit", "String")
	check(pipeline.set_shader_parameter("digit", "one") != OK)
	expect_error("Pipeline", "trase", "trace")
	check(pipeline.bind("trase", trace) != OK)
	equal(traced(), 1)


func test_a_pipeline_cannot_contain_itself_or_other_nodes():
	prepare(0, [1])
	var inner = make_pipeline(0, pipeline)
	for case in [[pipeline, "itself"], [inner, "itself"], [trace, "must be a stage"]]:
		expect_error("Pipeline", case[1])
		inner.stages = [case[0]] as Array[Node]
		check(inner.stages.is_empty())
		# No setter sees this, so the run is refused.
		inner.stages.append(case[0])
		expect_error("Pipeline", case[1])
		refused(pipeline.run())
		inner.stages.clear()
	equal(trace.get_data(), uints([0]))


func test_an_empty_pipeline_completes(backend):
	prepare(backend)
	var heard = record(pipeline.completed)
	equal(await pipeline.run().wait_async(), true)
	await frames(3)
	equal(heard.size(), 1)


func test_timings_name_each_stage(backend):
	prepare(backend, [1])
	var slow = make_kernel("churn", 0, {hashes = make_buffer(4096)}, pipeline)
	slow.size_port = "hashes"
	slow.set_shader_parameter("rounds", 500)
	await pipeline.run().wait_async()
	equal(pipeline.get_timings(), {})
	pipeline.profile = true
	pipeline.run()
	await until(func(): return pipeline.get_timings().size() == 2)
	equal(pipeline.get_timings().keys(), ["Digit1", "Churn"])
	check(pipeline.get_timings().Churn > 0.0)
