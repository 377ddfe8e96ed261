extends ComputeCase


func test_one_call(backend):
	var inputs = {data = PackedFloat32Array([1, 2, 3])}
	var out = await ComputeServer.run(shader("double"), inputs, null, backend).wait_async()
	equal(out, {data = PackedFloat32Array([2, 4, 6])})


func test_nodes(backend):
	var numbers = make_buffer(PackedFloat32Array([1, 2, 3]))
	var kernel = make_kernel("double", backend, {data = numbers})
	equal(await kernel.dispatch().wait_async(), true)
	equal(await numbers.read().wait_async(), PackedFloat32Array([2, 4, 6]))
	kernel.dispatch()
	equal(numbers.get_data(), PackedFloat32Array([4, 8, 12]))


func test_a_pipeline_wires_itself_and_ping_pongs(backend):
	var pipeline = make_pipeline(backend)
	var agents = make_buffer(null, pipeline, "AgentData")
	agents.history = 1
	make_kernel("step", 0, {}, pipeline)
	agents.set_data([{velocity = Vector2(1, 2)}, {position = Vector3(5, 5, 5)}])
	pipeline.set_shader_parameter("speed", 2)
	pipeline.iterations = 3
	pipeline.profile = true
	await pipeline.run().wait_async()
	var positions = await agents.read_field("position").wait_async()
	equal(positions, PackedVector3Array([Vector3(6, 12, 0), Vector3(5, 5, 5)]))
	equal(agents.get_data()[1].age, 3.0)
	equal(pipeline.get_timings().keys(), ["Step"])
