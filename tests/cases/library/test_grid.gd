extends LibraryCase


## Whole eighths, so that no distance is rounded and both searches must agree on every pair.
func scatter(count, box, is_flat = false):
	var points = PackedVector3Array()
	for _i in count:
		var within = Vector3(random.randf(), random.randf(), 0.0 if is_flat else random.randf())
		points.append((box.position + box.size * within).snappedf(0.125))
	return points


## Builds a grid, and checks it against all pairs. Gives the results.
func search(backend, points, properties, is_flat = false, alive = points.size()):
	var pipeline = make_pipeline(backend)
	var agents = make_buffer(points, pipeline, "Points")
	var results = make_buffer(points.size(), pipeline, "Results")
	if is_flat:
		var flat = Array(points).map(func(point): return Vector2(point.x, point.y))
		agents = make_buffer(PackedVector2Array(flat))
	if alive < points.size():
		make_counter(agents, alive)
	var grid = make_stage(ComputeGrid, 0, properties.merged({agents = agents}), pipeline)
	var kernel = make_kernel("library/neighbors", 0, {}, pipeline)
	kernel.set_shader_parameter("radius", grid.radius)
	kernel.set_shader_parameter("alive", alive)
	kernel.set_shader_parameter("period", grid.bounds.size if grid.wrap else Vector3.ZERO)
	var before = agents.read_bytes().wait()
	pipeline.run()
	var found = results.get_data()
	var column = func(field): return found.map(func(result): return result[field])
	equal(column.call("by_grid"), column.call("by_pairs"), str(properties))
	near(column.call("grid_offsets"), column.call("pair_offsets"), 1e-3, str(properties))
	var order = column.call("agent")
	order.sort()
	equal(order, range(points.size()), "grid_agent() gives each agent once")
	check(agents.read_bytes().wait() == before, "the agents were changed")
	return found


func pairs_in(found):
	return found.reduce(func(sum, result): return sum + result.by_grid.x, 0)


func test_random_worlds(backend):
	for trial in 32:
		var is_flat = trial & 1 == 0
		var size = Vector3(ints(1, 4, 90)[0], ints(1, 4, 90)[0], 0 if is_flat else 24)
		var bounds = AABB(Vector3(-30, 11, 0 if is_flat else -7), size)
		var points = scatter(700, bounds.grow(40) if trial & 4 else bounds, is_flat)
		if is_flat:
			points = PackedVector3Array(Array(points).map(func(p): return p * Vector3(1, 1, 0)))
		var radius = [1.5, 5.0, 13.0, 50.0][trial >> 3]
		var properties = {radius = radius, bounds = bounds, wrap = trial & 2 > 0}
		check(pairs_in(search(backend, points, properties, is_flat)) > 700)


func test_wrapped_worlds_under_three_cells(backend):
	for side in [1.0, 4.0, 7.0, 8.0, 11.0]:
		var bounds = AABB(Vector3.ZERO, Vector3(side, side, 16))
		for count in [20, 400]:
			search(backend, scatter(count, bounds), {radius = 4, bounds = bounds, wrap = true})


func test_all_in_one_place(backend):
	var points = PackedVector3Array()
	points.resize(1500)
	var found = search(backend, points, {radius = 1, bounds = AABB(-Vector3.ONE, Vector3.ONE * 99)})
	equal(pairs_in(found), 1500 * 1500)
	equal(found[0].until_break, 3)


func test_no_bounds_a_live_count_and_no_agents(backend):
	var points = scatter(900, AABB(Vector3.ONE * -20, Vector3.ONE * 40))
	check(pairs_in(search(backend, points, {radius = 4}, false, 500)) > 900)
	equal(pairs_in(search(backend, points, {radius = 4}, false, 0)), 0)
	equal(search(backend, PackedVector3Array(), {radius = 4}), [])


func test_positions_that_are_nowhere_harm_nobody(backend):
	var bounds = AABB(Vector3.ZERO, Vector3.ONE * 16)
	for wrap in [false, true]:
		var points = scatter(300, bounds)
		points.append_array([Vector3(NAN, 1, 1), Vector3(1, INF, 1), Vector3(1, 1, -INF)])
		var found = search(backend, points, {radius = 3, bounds = bounds, wrap = wrap})
		equal(pairs_in(found.slice(300)), 0)
	var far = PackedVector3Array([Vector3(3e38, 0, 0), Vector3(3e38, 1, 0), Vector3(-3e38, 0, 0)])
	equal(pairs_in(search(backend, far, {radius = 3, bounds = bounds})), 5)


func test_a_tiny_radius_in_a_huge_world(backend):
	var bounds = AABB(Vector3.ONE * -1048576, Vector3.ONE * 2097152)
	var points = scatter(500, bounds)
	for point in scatter(500, AABB(Vector3.ONE * -4, Vector3.ONE * 8)):
		points.append(point / 1024)
	for wrap in [false, true]:
		var before = stat("gpu_bytes")
		var found = search(backend, points, {radius = 1.0 / 1024, bounds = bounds, wrap = wrap})
		check(pairs_in(found) > 2000)
		check(stat("gpu_bytes") - before < 300 * points.size())


func test_the_order_of_visits_repeats(backend):
	var bounds = AABB(Vector3.ZERO, Vector3.ONE * 8)
	var points = scatter(3000, bounds)
	var properties = {radius = 2, bounds = bounds}
	var first = search(backend, points, properties)
	check(search(backend, points, properties) == first)


func test_a_kernel_takes_the_last_grid_before_it(backend):
	var pipeline = make_pipeline(backend)
	var agents = make_buffer(null, pipeline, "Agents")
	var counts = make_buffer(3, pipeline, "Counts")
	var kernel = make_kernel("library/count_neighbors", 0, {}, pipeline)
	agents.set_data([0, 2, 5].map(func(x): return {position = Vector2(x, 0)}))
	var properties = {agents = agents, position_field = "position", radius = 2.5}
	var narrow = make_stage(ComputeGrid, 0, properties, pipeline)
	var wide = make_stage(ComputeGrid, 0, properties.merged({radius = 4}, true), pipeline)
	expect_error("CountNeighbors", "no ComputeGrid comes before")
	refused(pipeline.run())

	pipeline.move_child(kernel, -1)
	kernel.dispatch()
	equal(Array(counts.get_data()), [0, 0, 0], "before the grid is built")
	pipeline.run()
	equal(Array(counts.get_data()), [2, 3, 2])
	wide.enabled = false
	wide.radius = 9
	pipeline.run()
	equal(Array(counts.get_data()), [2, 3, 2], "as it was last built")
	wide.run()
	wide.enabled = true
	pipeline.stages = [wide, kernel, narrow, kernel] as Array[Node]
	pipeline.run()
	equal(Array(counts.get_data()), [2, 2, 1])
	kernel.dispatch()
	equal(Array(counts.get_data()), [3, 3, 3])


func test_a_new_radius_makes_no_rid(backend):
	var bounds = AABB(Vector3.ZERO, Vector3.ONE * 100)
	var agents = make_buffer(scatter(100, bounds))
	var grid = make_stage(ComputeGrid, backend, {agents = agents, bounds = bounds})
	await grid.run().wait_async()
	var before = stat("live_rids")
	grid.radius = 1.5
	await grid.run().wait_async()
	equal(stat("live_rids"), before)


func test_refusals(backend):
	var grid = make_stage(ComputeGrid, backend, {agents = make_buffer(PackedFloat32Array([1]))})
	for radius in [0.0, -1.0, NAN, INF]:
		expect_error("Stage", "radius must be")
		grid.radius = radius
	expect_error("bounds", "negative")
	grid.bounds = AABB(Vector3.ZERO, -Vector3.ONE)
	equal([grid.radius, grid.bounds], [1.0, AABB()])
	expect_error("agents", "vec2, vec3 or vec4", "float")
	refused(grid.run())
	grid.agents = make_buffer(PackedVector2Array([Vector2.ONE]))
	grid.wrap = true
	expect_error("wrap needs bounds")
	refused(grid.run())
