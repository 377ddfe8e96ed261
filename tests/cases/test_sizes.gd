extends CoreCase
## How many invocations run: size modes, exact lengths, the guard and split dispatches.

var census: ComputeBuffer


func make_census(backend):
	census = make_buffer()
	return make_kernel("census", backend, {census = census})


func check_census(size: Vector3i, groups: Vector3i):
	var expected = {
		last_id = size - Vector3i.ONE,
		invocations = size.x * size.y * size.z,
		last_group = groups - Vector3i.ONE,
		mismatches = 0,
		groups = groups
	}
	equal(census.get_data(), expected)
	census.clear()


func test_the_guard_stops_surplus_invocations_on_every_axis(backend):
	var kernel = make_census(backend)
	kernel.dispatch(5)
	check_census(Vector3i(5, 1, 1), Vector3i(2, 1, 1))
	kernel.dispatch(Vector2i(9, 3))
	check_census(Vector3i(9, 3, 1), Vector3i(3, 2, 1))
	kernel.dispatch(Vector3i(3, 5, 7))
	check_census(Vector3i(3, 5, 7), Vector3i(1, 3, 4))
	kernel.dispatch(Vector3i(8, 2, 4))
	check_census(Vector3i(8, 2, 4), Vector3i(2, 1, 2))


func test_whole_workgroups_run_without_the_guard_or_in_groups(backend):
	var kernel = make_census(backend)
	kernel.dispatch_groups(Vector3i(2, 1, 3))
	check_census(Vector3i(8, 2, 6), Vector3i(2, 1, 3))
	kernel.bounds_guard = false
	kernel.dispatch(5)
	check_census(Vector3i(8, 2, 2), Vector3i(2, 1, 1))


func test_zero_succeeds_and_does_nothing(backend):
	var kernel = make_census(backend)
	for job in [kernel.dispatch(0), kernel.dispatch(Vector2i(4, 0)), kernel.dispatch_groups(0)]:
		await job.wait_async()
		equal(job.error, OK)
	equal(census.get_data().invocations, 0)


func test_a_size_past_the_group_limit_is_split_unseen(backend):
	var kernel = make_census(backend)
	kernel.dispatch(4 * 70_000 - 1)
	check_census(Vector3i(4 * 70_000 - 1, 1, 1), Vector3i(70_000, 1, 1))
	kernel.dispatch(Vector3i(1, 1, 140_001))
	check_census(Vector3i(1, 1, 140_001), Vector3i(1, 1, 70_001))
	kernel.dispatch_groups(Vector2i(1, 65_536))
	check_census(Vector3i(4, 131_072, 2), Vector3i(1, 65_536, 1))


func test_a_split_dispatch_reaches_each_element_once(backend):
	var totals = make_buffer(4_194_240 + 65)
	make_adder(backend, totals).dispatch()
	equal(totals.get_data().count(1), totals.count)


func test_length_is_the_true_count(backend):
	var values = make_buffer()
	var summary = make_buffer()
	var kernel = make_kernel("summary", backend, {values = values, summary = summary})
	for count in [1, 5, 17, 10]:
		values.count = count
		summary.clear()
		kernel.dispatch(1)
		equal(summary.get_data().known_length, count)


func test_every_invocation_reaches_a_barrier(backend):
	var inputs = {values = range(10), sums = 2}
	equal(ComputeServer.run(shader("group_sum"), inputs, 10, backend).wait().sums, uints([28, 617]))


func test_a_workgroup_size_from_a_constant(backend):
	var groups = make_buffer(5)
	var kernel = make_kernel("sized_by_constant", backend, {groups = groups})
	kernel.set_shader_parameter("WIDTH", 2)
	kernel.dispatch()
	equal(groups.get_data(), uints([2, 2, 102, 102, 202]))
	kernel.set_shader_parameter("WIDTH", 3)
	kernel.dispatch()
	equal(groups.get_data(), uints([3, 3, 3, 103, 103]))
	kernel.set_shader_parameter("WIDTH", 1 << 20)
	expect_error("SizedByConstant", 1 << 20)
	refused(kernel.dispatch())


func test_size_modes(backend):
	var kernel = make_census(backend)
	kernel.size = Vector3i(3, 1, 1)
	equal(kernel.size_mode, ComputeKernel.SIZE_INVOCATIONS)
	kernel.run()
	check_census(Vector3i(3, 1, 1), Vector3i.ONE)
	kernel.size_mode = ComputeKernel.SIZE_GROUPS
	kernel.size = Vector3i(2, 1, 1)
	kernel.dispatch()
	check_census(Vector3i(8, 2, 2), Vector3i(2, 1, 1))


func test_size_from_a_port(backend):
	var target = make_buffer(3)
	var kernel = make_kernel("copy", backend, {source = make_buffer([7, 8]), target = target})
	kernel.size_port = "source"
	equal(kernel.size_mode, ComputeKernel.SIZE_PORT)
	kernel.dispatch()
	equal(target.get_data(), uints([7, 8, 0]))
	expect_error("Copy", "sorce", "source")
	kernel.size_port = "sorce"
	equal(kernel.size_port, "source")


func test_the_automatic_size_never_guesses(backend):
	expect_error("two_outputs.glsl", "left", "right", "2", "3")
	refused(
		ComputeServer.run(shader("two_outputs"), {left = 2, right = 3, unused = 0}, null, backend)
	)
	expect_error("contour.glsl", "vertices")
	refused(ComputeServer.run(shader("contour"), {vertices = 4, used = 4}, null, backend))
	expect_error("summary.glsl", "values")
	refused(ComputeServer.run(shader("summary"), {values = 4, summary = {}}, null, backend))
	expect_error("churn.glsl", "gl_NumWorkGroups")
	refused(ComputeServer.run(shader("churn"), {hashes = 4}, null, backend))
