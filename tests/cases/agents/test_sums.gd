extends AgentsCase
## Draining a buffer that has no counter, in which kernels add up sums.

var sums: ComputeBuffer


func prepare_sums(backend, header = ""):
	pipeline = make_pipeline(backend)
	agents = make_buffer(PackedInt32Array(range(100)), pipeline, "Agents")
	sums = make_buffer(2, pipeline, "Sums")
	var head = "layout(binding = 1) buffer Sums { %s int sums[]; };" % header
	make_inline(pipeline, ["int agents"], "agents[i] += 2; atomicAdd(sums[i % 2u], 1);", {}, head)


func test_a_drain_gives_the_sums_and_zeroes_them(backend):
	prepare_sums(backend, "int scale;")
	sums.write_field("scale", 3)
	var drains = []
	for runs in [1, 0, 2]:
		for run in runs:
			pipeline.run()
		drains.append(sums.drain())
	near(drains.map(func(job): return job.wait()), [[50, 50], [0, 0], [100, 100]])
	equal(sums.read_field("scale").wait(), 3, "what is not delivered stays")


func test_sums_give_no_size_unless_each_invocation_has_its_own(backend):
	prepare_sums(backend)
	var arrays = ["int agents", "int sums"]
	make_inline(pipeline, arrays, "atomicAdd(sums[agents[i] % 2], 1);").dispatch()
	near(sums.drain().wait(), [50, 50])
	var events = make_counted(200, pipeline, "Events")
	var head = '#include "res://addons/compute_nodes/include/append.glslinc"\n'
	head += "APPEND_BUFFER(2, int, events);"
	(
		make_inline(pipeline, arrays, "atomicAdd(sums[0], 1); APPEND(events, agents[i]);", {}, head)
		. run()
	)
	near([sums.get_data()[0], events.get_data().size()], [100, 100])
	var body = "atomicAdd(agents[i], 1); if (i < 2u) { sums[i] += 1; }"
	expect_error("differ in size")
	refused(make_inline(pipeline, arrays, body).dispatch())


func test_each_sum_arrives_exactly_once(backend):
	prepare_sums(backend)
	var heard = collect(sums)
	var total = func(): return heard.elements.reduce(func(sum, part): return sum + part, 0)
	for frame in 12:
		sums.clear_on_run = frame > 6
		for run in frame % 3:
			pipeline.run()
		await frames(1)
	await until(func(): return total.call() >= 1200)
	var signals = heard.signals
	await frames(6)
	equal([total.call(), heard.signals, heard.dropped], [1200, signals, 0])


func test_a_save_holds_no_sum_that_has_been_delivered(backend):
	prepare_sums(backend)
	var heard = collect(sums)
	pipeline.run()
	var state = await pipeline.save_state().wait_async()
	equal(heard.elements, [50, 50])
	pipeline.load_state(state)
	await frames(8)
	equal(heard.elements.filter(func(sum): return sum != 0), [50, 50])
