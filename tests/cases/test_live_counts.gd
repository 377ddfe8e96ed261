extends CoreCase
## Work whose amount the shader decides: counters and indirect dispatch.


func test_a_counter_sizes_dispatches_and_reads(backend):
	var counter = make_buffer([1], self, "Counter")
	var totals = make_buffer([10, 20, 30, 40])
	totals.counter = counter
	make_adder(backend, counter).dispatch()
	make_adder(backend, totals).dispatch()
	equal(await contents(totals), uints([11, 21]))
	equal(totals.get_data(), uints([11, 21]))
	equal(totals.read(1).wait(), uints([21]))
	equal(totals.count, 4)
	totals.counter = null
	equal(totals.get_data(), uints([11, 21, 30, 40]))


func test_a_counter_is_clamped_to_the_capacity_which_is_the_length(backend):
	var values = make_buffer([1, 2, 4])
	values.counter = make_buffer([0])
	var summary = make_buffer()
	var kernel = make_kernel("summary", backend, {values = values, summary = summary})
	kernel.size_port = "values"
	var bump = make_adder(backend, values.counter, 0)
	for case in [[0, 0, 0, 0], [2, 3, 2, 3], [(1 << 32) - 1, 7, 3, 3]]:
		values.counter.write([case[0]])
		bump.dispatch()
		summary.clear()
		kernel.dispatch()
		equal(summary.get_data().values(), case.slice(1))
		equal(values.read().wait().size(), case[2])


func test_a_counter_written_on_another_backend(backend):
	for other in [ComputeServer.BACKEND_FRAME, ComputeServer.BACKEND_BACKGROUND]:
		var totals = make_buffer(4)
		totals.counter = make_buffer([1])
		make_adder(other, totals.counter, 2).dispatch()
		make_adder(backend, totals).dispatch()
		var read = totals.read()
		totals.counter.write([1])
		equal(await read.wait_async(), uints([1, 1, 1]))


func test_a_live_count_past_the_group_limit(backend):
	var totals = make_buffer(4_300_000)
	totals.counter = make_buffer([4_199_999])
	make_adder(backend, totals.counter).dispatch()
	make_adder(backend, totals).dispatch()
	totals.counter = null
	equal(totals.get_data().count(1), 4_200_000)


func test_agents_are_born_and_die(backend):
	var herds = [make_buffer(200), make_buffer(200)]
	herds[0].counter = make_buffer([1])
	herds[1].counter = make_buffer([0])
	var kernel = make_kernel("generation", backend)
	kernel.size_port = "parents"
	var model = [0]
	for step in 8:
		kernel.bind("parents", herds[0])
		kernel.bind("survivors", herds[1])
		kernel.bind("Alive", herds[1].counter)
		herds[1].counter.clear()
		kernel.dispatch()
		herds.reverse()
		var next = []
		for age in model.filter(func(age): return age < 2):
			next.append_array([age + 1, 0])
		model = next
	var ages = await contents(herds[0])
	ages.sort()
	model.sort()
	equal(ages, uints(model))


func test_cells_append_a_varying_number_of_vertices(backend):
	var vertices = make_buffer(500)
	vertices.counter = make_buffer(1)
	var kernel = make_kernel("contour", backend, {vertices = vertices, used = vertices.counter})
	# A radius of 0.5 holds one grid point; 1.2 holds a cross of seven, with five edges at each tip.
	for case in [[0.5, 6], [1.2, 30], [0.0, 0]]:
		vertices.counter.clear()
		kernel.set_shader_parameter("radius", case[0])
		kernel.dispatch(Vector3i(9, 9, 9))
		var found = await contents(vertices)
		equal(found.size(), case[1])
		for vertex in found:
			near(vertex.distance_to(Vector3(4, 4, 4)), case[0], 0.31)


func test_indirect_groups_come_from_an_earlier_stage(backend):
	var census = make_buffer()
	var kernel = make_kernel("census", backend, {census = census})
	var groups = make_buffer([9, 1, 0, 2])
	make_adder(backend, groups).dispatch()
	kernel.dispatch_indirect(groups, 4)
	equal(census.get_data().groups, Vector3i(2, 1, 3))
	equal(census.get_data().invocations, 96)
	kernel.indirect_buffer = groups
	kernel.indirect_offset = 0
	kernel.size_mode = ComputeKernel.SIZE_INDIRECT
	groups.write([1, 1, 1])
	kernel.run()
	groups.write([0])
	kernel.run()
	equal(census.get_data().invocations, 112)


func test_bad_indirect_buffers_are_refused(backend):
	var kernel = make_kernel("census", backend, {census = make_buffer()})
	var groups = make_buffer([1, 1, 1], self, "Groups")
	for offset in [-4, 2, 4, 1 << 32]:
		expect_error("Census", offset)
		refused(kernel.dispatch_indirect(groups, offset))
	expect_error("Census", "null")
	refused(kernel.dispatch_indirect(null))
	kernel.size_mode = ComputeKernel.SIZE_INDIRECT
	expect_error("Census", "indirect_buffer")
	refused(kernel.run())


func test_bad_counters_are_refused(backend):
	var totals = make_buffer(4)
	var adder = make_adder(backend, totals)
	totals.counter = make_buffer(null, self, "Counter")
	expect_error("Counter")
	refused(adder.dispatch())


func test_each_dispatch_of_a_frame_has_its_own_count_and_block(backend):
	var totals = make_buffer(8)
	totals.counter = make_buffer(uints([0]))
	var source := """#version 450
		layout(local_size_x = 4) in;
		layout(binding = 0) buffer Totals { uint totals[]; };
		layout(binding = 1) uniform Block { uint digit; };
		void main() { uint i = gl_GlobalInvocationID.x; totals[i] = totals[i] * 10u + digit; }"""
	var kernel := make_kernel_from(source, backend)
	kernel.bind("totals", totals)
	await kernel.warm_up().wait_async()
	for digit in range(1, 9):
		totals.counter.write([digit])
		kernel.set_shader_parameter("digit", digit)
		kernel.dispatch()
	var expected = range(8).map(func(first): return "12345678".substr(first).to_int())
	equal(await contents(totals), uints(expected))
