extends LibraryCase
## ComputeFlowField, against exact shortest ways.

const ShortestWays := preload("shortest_ways.gd")
const AREA := Rect2(0, 0, 64, 48)

var flow: ComputeFlowField
var pipeline: ComputePipeline
var walkers: ComputeBuffer
var kernel: ComputeKernel


func image_of(walls):
	var image = Image.create_empty(64, 48, false, Image.FORMAT_RGBA8)
	for wall in walls:
		image.fill_rect(wall, Color.RED)
	return image


func prepare(backend, walls, goals):
	pipeline = make_pipeline(backend)
	walkers = make_buffer(null, pipeline, "Walkers")
	var texture = ImageTexture.create_from_image(image_of(walls))
	var properties = {bounds = AREA, cell_size = 1.0, obstacles = texture, goals = goals}
	flow = make_stage(ComputeFlowField, 0, properties, pipeline)
	kernel = make_kernel("library/use_flow", 0, {}, pipeline)
	kernel.set_shader_parameter("stride", 0.2)


func probe(places, steps = 0):
	walkers.count = 0
	walkers.append({place = places})
	kernel.set_shader_parameter("steps", steps)
	pipeline.run()
	return walkers.get_data()


func is_wall(place):
	return probe([place])[0].wall < 0


func levels():
	var maze = range(1, 8).map(func(i): return Rect2(i * 8, 5 * (i % 2), 2, 43))
	var spiral = []
	for turn in 3:
		var ring = AREA.grow(-3 - turn * 6)
		spiral.append(Rect2(ring.position, Vector2(ring.size.x, 1)))
		spiral.append(Rect2(ring.end.x - 1, ring.position.y, 1, ring.size.y))
		spiral.append(Rect2(ring.position.x, ring.end.y - 1, ring.size.x, 1))
		spiral.append(Rect2(ring.position.x, ring.position.y + 6, 1, ring.size.y - 6))
		spiral.append(Rect2(ring.position.x, ring.position.y + 6, 7, 1))
	var pillars = []
	for index in 25:
		var corner = Vector2(3 + index % 5 * 12, 2 + index / 5 * 9)
		var size = Vector2(random.randi_range(1, 6), random.randi_range(1, 4))
		pillars.append(Rect2(corner + Vector2(random.randi() % 4, random.randi() % 3), size))
	var room = [
		Rect2(20, 10, 20, 1), Rect2(20, 30, 21, 1), Rect2(19, 11, 1, 19), Rect2(40, 10, 1, 20)
	]
	return {
		maze = [maze, [Vector2(2.3, 40.6)]],
		spiral = [spiral, [Vector2(32.5, 24.5)]],
		pillars = [pillars, [Vector2(1.2, 1.1), Vector2(62.5, 20.5), Vector2(25.9, 47.0)]],
		room = [room, [Vector2(5, 20)]],
	}


func test_on_open_ground_agents_go_straight(backend):
	var goal = Vector2(20.3, 30.8)
	prepare(backend, [], [goal])
	var places = range(300).map(
		func(_i): return Vector2(random.randf(), random.randf()) * AREA.size
	)
	for walker in probe(places):
		near(walker.direction, walker.place.direction_to(goal), 0.01)
		near(walker.way, walker.place.distance_to(goal), 0.03)
		check(walker.wall > 1e20)
	equal(probe([goal])[0].direction, Vector2.ZERO)


func test_distances_are_within_three_percent_and_walkers_arrive(backend):
	var all = levels()
	for title in all:
		prepare(backend, all[title][0], all[title][1])
		# Walls that meet at a corner leave no gap.
		var walls = all[title][0].map(func(wall): return wall.grow(0.003))
		var exact = ShortestWays.new(AREA, walls, all[title][1])
		var places = range(150).map(
			func(_i): return Vector2(random.randi() % 64, random.randi() % 48) + Vector2(0.5, 0.5)
		)
		places = places.filter(func(place): return not exact.is_in_wall(place))
		var ends = probe(places, 2500)
		var starts = probe(places)
		for index in places.size():
			var place = "%s at %s" % [title, places[index]]
			var expected = exact.distance(places[index])
			near(starts[index].way, expected, absf(expected) * 0.03, place)
			near(starts[index].wall, exact.wall_distance(places[index]), 0.25, place)
			near(starts[index].direction.length(), int(expected > 0.01), 1e-3, place)
			check(
				ends[index].way < 0.3,
				"a walker from %s is stuck at %s" % [place, ends[index].place]
			)


func test_no_walker_gets_stuck_among_random_walls():
	var places = range(64 * 48).map(func(index): return Vector2(index % 64 + 0.3, index / 64 + 0.6))
	for level in 12:
		var rubble = func(_index):
			var size = Vector2(random.randi_range(1, 1 + level % 4), random.randi_range(1, 2))
			return Rect2(Vector2(random.randi() % 64, random.randi() % 48), size)
		prepare(ComputeServer.BACKEND_CPU, range(30 + level * 25).map(rubble), [AREA.get_center()])
		var goal = probe([AREA.get_center()])[0]
		var stuck = probe(places, 700).filter(func(walker): return walker.way > goal.way + 1.0)
		equal(stuck.slice(0, 3), [], "%d in level %d" % [stuck.size(), level])


func test_agents_in_a_wall_or_outside_are_led_out(backend):
	prepare(backend, [Rect2(20, 0, 10, 40)], [Vector2(60, 5)])
	var places = [Vector2(21.5, 10.5), Vector2(29, 20.5), Vector2(-30, 20), Vector2(25, -9)]
	var found = probe(places)
	near([found[0].wall, found[0].normal, found[1].normal], [-1.5, Vector2.LEFT, Vector2.RIGHT])
	check(found[0].direction.x < -0.9 and found[2].direction.x > 0.9 and found[2].way > 90)
	check(probe(places, 1000).all(func(walker): return walker.way < 0.3))
	flow.goals = [Vector2(22.5, 10.5)]
	near(probe([Vector2(3, 3)], 500)[0].place, Vector2(19.5, 10.5), 0.3, "the nearest open cell")
	flow.goals = []
	equal(probe([Vector2(3, 3)])[0].way, -1.0)


func test_it_is_solved_again_only_when_a_wall_or_a_goals_cell_changes():
	prepare(ComputeServer.BACKEND_FRAME, [], [])
	var player = add(Node3D.new())
	flow.goal_nodes = [player] as Array[Node]
	var solves = []
	for place in [Vector2(5.2, 5.2), Vector2(5.2, 5.2), Vector2(5.8, 5.4), Vector2(6.1, 5.4)]:
		player.position = Vector3(place.x, 99, place.y)
		var before = stat("bytes_uploaded")
		near(probe([Vector2(5, 9)])[0].direction, Vector2(5, 9).direction_to(place), 1e-4)
		solves.append(stat("bytes_uploaded") - before > 64 * 48 * 4)
	if ComputeServer.has_device():
		equal(solves, [true, false, false, true])
	player.free()
	equal(probe([Vector2(5, 9)])[0].way, -1.0)


func test_textures_are_followed(backend):
	prepare(backend, [], [Vector2.ONE])
	check(not is_wall(Vector2(10, 10)))
	flow.obstacles.set_image(image_of([Rect2(8, 8, 4, 4)]))
	# With no renderer the engine keeps a texture's first image only.
	if DisplayServer.get_name() == "headless":
		flow.obstacles = ImageTexture.create_from_image(image_of([Rect2(8, 8, 4, 4)]))
	check(is_wall(Vector2(10, 10)))
	var field = add(ComputeTexture.new())
	field.write(image_of([Rect2(30, 8, 4, 4)]))
	flow.obstacles = field
	equal([is_wall(Vector2(10, 10)), is_wall(Vector2(31, 10))], [false, true])
	field.clear(Color.BLACK)
	check(not is_wall(Vector2(31, 10)))


func test_a_solve_lets_urgent_work_pass_and_can_be_cancelled():
	prepare(ComputeServer.BACKEND_BACKGROUND, [], [Vector2.ONE])
	flow.cell_size = 1.0 / 36.0
	flow.priority = -1
	var solve = flow.run()
	await frames(2)
	var urgent = ComputeNoise.generate(FastNoiseLite.new(), Vector2i.ONE, Vector3.ZERO, 1.0, 3)
	check(urgent.wait() and not solve.is_done())
	solve.cancel()
	flow.cell_size = 1.0
	near(probe([Vector2(4, 5)])[0].way, 5.0, 0.01)


func test_a_kernel_takes_the_field_that_is_bound_or_else_the_last():
	prepare(0, [], [Vector2(10, 1)])
	var later = make_stage(ComputeFlowField, 0, {bounds = AREA, goals = [Vector2(30, 1)]}, pipeline)
	pipeline.move_child(later, kernel.get_index())
	var way := func(): return probe([Vector2(1, 1)])[0].way
	near(way.call(), 29.0, 0.01)
	equal(pipeline.bind("flow", flow), OK)
	near(way.call(), 9.0, 0.01)
	kernel.set("binding/flow", kernel.get_path_to(later))
	near(way.call(), 29.0, 0.01)
	expect_error('"flow" takes a ComputeFlowField')
	equal(kernel.bind("flow", add(ComputeGrid.new())), ERR_INVALID_PARAMETER)
	kernel.bind("flow", null)
	flow.free()
	expect_error("UseFlow", "is gone")
	refused(pipeline.run())


func test_bad_settings_are_refused():
	prepare(0, [], [])
	var bad = {cell_size = 0.0, bounds = Rect2(0, 0, -1, 1), obstacles = walkers}
	for property in bad:
		expect_error("Stage", property, "must")
		flow.set(property, bad[property])
	flow.cell_size = 0.001
	expect_error("Stage", "cells", "raise cell_size")
	refused(flow.run(), ERR_INVALID_PARAMETER)
	flow.free()
	expect_error("UseFlow", "no ComputeFlowField comes before")
	refused(pipeline.run())
