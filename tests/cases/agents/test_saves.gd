extends AgentsCase
## Saving, loading and resetting a pipeline.

const World := preload("world.gd")
## It was saved by format version 1 from [code]World.new().begin()[/code]. Never save it again.
const VERSION_1 := "res://cases/promises/state_version_1.tres"
const VERSION_2 := "res://cases/promises/state_version_2.tres"


func make_world(backend = 0, capacity = 50, fields = World.FIELDS):
	var world = World.new(backend, capacity, fields)
	add_child(world, true)
	return world


func state_of(bytes):
	var state = ComputeState.new()
	state.data = bytes
	return state


func test_a_loaded_game_goes_on_bit_for_bit(backend):
	var world = make_world(backend).begin()
	var saving = world.save_state()
	world.advance(5)
	var expected = world.seen()
	var state = await saving.wait_async()
	for loader in [world, make_world(backend, 7)]:
		equal(loader.load_state(state), OK)
		loader.advance(5)
		equal(loader.seen(), expected)


func test_a_state_loads_on_any_backend_and_from_a_file(backend):
	var world = make_world(backend).begin()
	var path = "user://state.res"
	equal(ResourceSaver.save(await world.save_state().wait_async(), path), OK)
	for other in [1, 2, 3]:
		var loader = make_world(other)
		equal(loader.load_state(ResourceLoader.load(path, "", 0)), OK)
		equal(loader.seen(), world.seen())
	DirAccess.remove_absolute(path)


func test_a_state_of_format_version_1_loads(backend):
	var world = make_world(backend)
	equal(world.load_state(load(VERSION_1)), OK)
	var fresh = make_world(backend).begin()
	# The places follow from the rule for history that this version had.
	for age in 2:
		for id in 20:
			var place = Vector2((0.5 + id) / 60.0 + 1.25, 2.25)
			if age == 0:
				place += Vector2((0.25 + 1.5 * id) / 30.0, 2) + Vector2.ONE * (1.0 + id)
			fresh.bodies.write_field("place", [place], id)
		fresh.bodies.swap()
	near(world.seen()[0], fresh.seen()[0], 1e-4)
	world.advance(2)
	fresh.advance(2)
	near(world.seen().slice(0, 4), fresh.seen().slice(0, 4), 1e-4)
	equal(world.seen().slice(4), fresh.seen().slice(4))


func test_a_state_of_format_version_2_loads(backend):
	var world = make_world(backend)
	equal(world.load_state(load(VERSION_2)), OK)
	var fresh = make_world(backend).begin()
	world.advance(2)
	fresh.advance(2)
	near(world.seen().slice(0, 4), fresh.seen().slice(0, 4), 1e-4)
	equal(world.seen().slice(4), fresh.seen().slice(4))


func test_only_live_elements_are_kept(backend):
	var sizes = []
	for case in [[100, 100], [100_000, 100], [100_000, 10_000]]:
		var world = make_world(backend, case[0]).begin(case[1], 1)
		sizes.append((await world.save_state().wait_async()).data.size())
	near(sizes, [sizes[0], sizes[0], sizes[0] + 9900 * 16 * 2], 16)


func test_fields_are_matched_by_name_and_nodes_by_path():
	var world = make_world().begin()
	var state = await world.save_state().wait_async()
	var newer = make_world(0, 50, "int id; vec3 color; float heat; vec2 place;")
	var added = make_buffer([1, 2], newer, "Added")
	newer.notes.free()
	expect_warning("World", '"@ComputeBuffer@0"', "no node has that path")
	equal(newer.load_state(state), OK)
	var expected = world.bodies.get_data().map(
		func(body): return body.merged({color = Vector3.ZERO})
	)
	check(newer.bodies.get_data() == expected)
	equal(Array(added.get_data()), [0, 0])

	var other = make_world(0, 50, "vec2 place; float heat; float id;").begin()
	var before = other.seen()
	expect_error("World", "Bodies", '"id" is float, but was saved as int')
	equal(other.load_state(state), ERR_INVALID_DATA)
	equal(other.seen(), before)


func test_a_stage_that_had_not_run_runs_after_the_load(backend):
	var world = make_world(backend).begin(20, 0)
	var state = await world.save_state().wait_async()
	world.advance(2)
	var expected = world.seen()
	world.load_state(state)
	world.advance(2)
	equal(world.seen(), expected)


func test_reset_goes_back_to_the_start(backend):
	var world = make_world(backend).begin()
	var expected = world.seen()
	var grown = make_buffer(null, world, "Grown")
	grown.append([1, 2])
	world.reset_state()
	equal([world.bodies.get_data(), world.clock_frame, grown.count], [[], 0, 0])
	equal(world.begin().seen(), expected)


func test_nothing_from_before_a_load_or_a_reset_arrives(backend):
	prepare(backend, 5, 3)
	var all = collect(events)
	agents.auto_read = true
	var reads = record(agents.data_ready)
	var state = await pipeline.save_state().wait_async()
	for restore in [pipeline.load_state.bind(state), pipeline.reset_state]:
		agents.write([77])
		pipeline.run()
		# This starts the frame's reads, which cannot arrive before the next frame.
		RenderingServer.frame_pre_draw.emit()
		restore.call()
		await until(func(): return not reads.is_empty() and stat("jobs_in_flight") == 0)
		await frames(3)
		equal([all.signals, events.dropped_count, reads.size()], [0, 0, 1])
		equal(reads.pop_back()[0], 0)


func test_a_cut_or_altered_state_is_refused_and_changes_nothing():
	var world = make_world().begin()
	var bytes = (await world.save_state().wait_async()).data
	world.advance(1)
	var before = world.seen()
	var random = RandomNumberGenerator.new()
	random.seed = 9
	for turn in 120:
		var place = random.randi_range(0, bytes.size() - 1)
		var changed = [bytes.slice(0, place), bytes + bytes.slice(place), bytes.duplicate()][
			turn % 3
		]
		if turn % 3 == 2:
			changed[place] ^= 1 << random.randi_range(0, 7)
		expect_error("World", "load_state", "the state")
		equal(world.load_state(state_of(changed)), ERR_INVALID_DATA)
	bytes[4] = 3
	expect_error("World", "format version 3")
	equal(world.load_state(state_of(bytes)), ERR_INVALID_DATA)
	expect_error("World", "ComputeState", "Gradient")
	equal(world.load_state(Gradient.new()), ERR_INVALID_PARAMETER)
	equal(world.seen(), before)


## The checksum is the one that ends a gzip stream.
func signed(bytes):
	var packed = bytes.slice(12).compress(FileAccess.COMPRESSION_GZIP)
	bytes.encode_u32(8, packed.decode_u32(packed.size() - 8))
	return state_of(bytes)


func test_a_forged_state_loads_whole_or_changes_nothing():
	allow_refusals()
	var world = make_world(ComputeServer.BACKEND_CPU, 3).begin(2, 1)
	var good = await world.save_state().wait_async()
	var before = world.seen()
	var random = RandomNumberGenerator.new()
	random.seed = 11
	var outcomes = {}
	for turn in 1500:
		var bytes = good.data.duplicate()
		var place = random.randi_range(12, bytes.size() - 1)
		bytes[place] = random.randi_range(0, 255)
		if turn % 3 == 0:
			# As a variable-length integer this is some hundreds of millions.
			bytes = (
				bytes.slice(0, place) + PackedByteArray([255, 255, 255, 255]) + bytes.slice(place)
			)
			bytes[place + 4] &= 15
		var error = world.load_state(signed(bytes))
		outcomes[error] = outcomes.get(error, 0) + 1
		if error == OK:
			equal(world.load_state(good), OK)
		if turn % 20 == 0 or error == OK:
			equal(world.seen(), before)
	check(outcomes[OK] > 100 and outcomes[ERR_INVALID_DATA] > 100, str(outcomes))


func test_a_state_loads_however_much_room_it_asks_for():
	var large = make_world(0, 20_000_000).begin(0, 0)
	var world = make_world()
	equal(world.load_state(await large.save_state().wait_async()), OK)
	equal(world.bodies.count, 20_000_000)


func test_events_arrive_before_a_save_ends_and_not_again_after_its_load(backend):
	prepare(backend, 1000, 5000)
	var all = collect(events)
	pipeline.run()
	var state = await pipeline.save_state().wait_async()
	equal(all.elements.size(), 1000)
	pipeline.load_state(state)
	await frames(10)
	equal(all.elements.size(), 1000)
