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
