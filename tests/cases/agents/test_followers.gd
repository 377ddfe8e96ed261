extends LibraryCase
## Buffers that follow another stay in step with it. Each badge is a function of its unit's id.

const APPEND := '#include "res://addons/compute_nodes/include/append.glslinc"'

var pipeline: ComputePipeline
var units: ComputeBuffer
var badges: ComputeBuffer


func follower(leader, node_name, element_type = ComputeBuffer.ELEMENT_INT, history = 0):
	var properties = {element_type = element_type, history = history, follows = leader}
	return child(pipeline, ComputeBuffer.new(), node_name, properties)


func prepare(backend, ids, capacity = 0):
	pipeline = make_pipeline(backend)
	units = child(
		pipeline, ComputeBuffer.new(), "Units", {count = capacity, counted = capacity > 0}
	)
	units.set_data(PackedInt32Array(ids))
	badges = follower(units, "Badges", ComputeBuffer.ELEMENT_INT, 1)
	badges.set_data(badges_of(ids))


func badges_of(ids):
	return PackedInt32Array(Array(ids).map(func(id): return id * 3))


func holds(ids, zeros = 0):
	var expected = badges_of(ids.slice(0, ids.size() - zeros))
	expected.resize(ids.size())
	equal(units.get_data(), PackedInt32Array(ids))
	for age in 2:
		equal(badges.get_data(), expected, "age %d" % age)
		badges.swap()
	equal(badges.count, units.count)


func test_an_append_is_refused_while_a_follower_holds_bytes_of_no_type():
	prepare(0, [1, 2], 4)
	var plain = child(pipeline, ComputeBuffer.new(), "Plain", {follows = units})
	plain.write_bytes(PackedInt32Array([7, 7, 7, 7]).to_byte_array())
	expect_error("Plain", "type")
	check(units.append(PackedInt32Array([3])) != OK)
	equal(units.get_data(), PackedInt32Array([1, 2]))


func shuffled(count):
	return range(count).map(func(index): return index * 7919 % count + 1)


func drop_even():
	var flags = follower(units, "Flags")
	make_inline(pipeline, ["int units", "int flags"], "flags[i] = units[i] % 2; units[i] += 0;")
	return child(
		pipeline, ComputeCompact.new(), "Bury", {input = units, flags = flags, output = units}
	)


func test_it_has_the_capacity_of_its_leader_however_that_changes():
	prepare(0, [1, 2, 3])
	var third = follower(badges, "Third", ComputeBuffer.ELEMENT_AUTO)
	units.count = 2
	holds([1, 2])
	units.append([7, 8])
	holds([1, 2, 7, 8], 2)
	units.write([9], 4)
	units.write_bytes(PackedByteArray([5, 0, 0, 0]), 20)
	holds([1, 2, 7, 8, 9, 5], 4)
	units.copy_from(make_buffer(PackedInt32Array([1, 2, 4])))
	holds([1, 2, 4], 1)
	units.set_data([1])
	holds([1])
	equal(third.count, 1)
	units.clear()
	equal(badges.get_data(), badges_of([1]), "with no counter, no element has ended")


func test_it_has_the_live_count_of_its_leader():
	prepare(0, [1, 2, 3])
	units.counted = true
	units.count = 8
	holds([1, 2, 3])
	units.counter.write([2])
	holds([1, 2])
	units.set_data([1])
	equal([badges.count, badges.get_data().size()], [8, 1])
	units.counted = false
	equal([badges.counter, badges.get_data().size()], [null, 8])


func test_a_buffer_that_stops_following_keeps_its_contents():
	prepare(0, [1, 2], 3)
	var own = child(pipeline, ComputeBuffer.new(), "Own", {counted = true, follows = units})
	equal([own.counted, own.counter, own.get_child_count(true)], [false, units.counter, 0])
	own.follows = null
	equal([own.count, own.counter], [3, null])
	units.free()
	equal([badges.follows, badges.get_data()], [null, PackedInt32Array([3, 6, 0])])


func test_a_sort_moves_the_whole_population(backend):
	for count in [40, 5000]:
		prepare(backend, shuffled(count), count + 9)
		var wide = follower(badges, "Wide", ComputeBuffer.ELEMENT_IVEC3)
		wide.set_data(shuffled(count).map(func(id): return Vector3i.ONE * id))
		var sort = child(pipeline, ComputeSort.new(), "Sort", {keys = units})
		pipeline.run()
		holds(range(1, count + 1))
		sort.keys = badges
		sort.values = units
		sort.descending = true
		pipeline.run()
		holds(range(count, 0, -1))
		sort.keys = make_buffer(PackedInt32Array(range(count)))
		pipeline.run()
		holds(range(1, count + 1))
		equal(wide.get_data(), range(1, count + 1).map(func(id): return Vector3i.ONE * id))


func test_a_compaction_moves_it_and_gives_it_the_new_counter(backend):
	for count in [40, 5000]:
		prepare(backend, range(1, count + 1))
		var bury = drop_even()
		if count > 40:
			bury.input = badges
			bury.output = badges
		pipeline.run()
		holds(range(1, count + 1, 2))
		pipeline.reset_state()
		holds(range(count).map(func(_index): return 0))


func test_what_a_script_appends_starts_as_zeros(backend):
	for added in [2, 3000]:
		prepare(backend, range(1, 4001), 5001)
		var others = range(4).map(func(index): return follower(units, "Other%d" % index))
		for other in others:
			other.set_data(range(1, 4001))
		drop_even()
		pipeline.run()
		units.append(PackedInt32Array(range(added)))
		holds(range(1, 4001, 2) + range(added), added)
		for other in others:
			equal(Array(other.get_data()).slice(2000).max(), 0)
		units.counter.write([1])
		units.append([8])
		holds([1, 8], 1)


func test_what_a_kernel_appends_starts_as_zeros(backend):
	prepare(backend, [1, 2, 3, 4, 5], 5)
	units.counter.write([2])
	var head = APPEND + "\nAPPEND_BUFFER(2, int, units);"
	var size = {size = Vector3i(4, 1, 1)}
	var kernel = make_inline(pipeline, [], "APPEND(units, 9);", size, head)
	expect_warning("Units", "1 elements were dropped")
	pipeline.run()
	holds([1, 2, 9, 9, 9], 3)
	await until(func(): return units.dropped_count == 1)
	kernel.free()

	badges.set_data([3, 6, 1, 1, 1])
	units.counter.write([2])
	var body = "uint at = atomicAdd(units_count[0], 1u); units[at] = 7; if (at == 2u) badges[at] = 21;"
	make_inline(pipeline, ["int badges"], body, {size = Vector3i(2, 1, 1)}, head)
	pipeline.run()
	equal(badges.get_data(), PackedInt32Array([3, 6, 21, 0]), "unless the kernel writes them")


func test_a_drain_zeroes_a_follower_and_kills_nobody():
	prepare(0, [1, 2], 4)
	equal(badges.drain().wait(), badges_of([1, 2]))
	holds([1, 2], 2)


func test_a_follower_is_drained_before_its_leader_and_cleared_only_with_the_living(backend):
	prepare(backend, [1, 2], 4)
	var third = follower(badges, "Third")
	third.set_data([5, 6])
	badges.clear_on_run = true
	make_inline(pipeline, ["int badges"], "badges[i] = 50;")
	pipeline.run()
	equal(third.get_data(), PackedInt32Array([5, 6]))
	var heard = []
	for buffer in [units, badges]:
		buffer.auto_drain = true
		buffer.drained.connect(func(data, _dropped): heard.append(Array(data)))
	await until(func(): return heard.size() == 2)
	heard.sort()
	equal(heard, [[1, 2], [50, 50]])
	units.clear()
	units.set_data([1])
	equal(third.get_data(), PackedInt32Array([0]))


func test_a_cancelled_kernel_leaves_no_old_values_in_new_elements():
	prepare(ComputeServer.BACKEND_CPU, range(1, 200_001), 200_000)
	units.counter.write([0])
	var body = "uint h = i; for (int n = 0; n < 9999; n++) h = h * h + 1u; APPEND(units, int(h));"
	var head = APPEND + "\nAPPEND_BUFFER(2, int, units);"
	make_inline(pipeline, [], body, {size = Vector3i(200_000, 1, 1)}, head)
	var job = pipeline.run()
	await until(func(): return job.get_progress() > 0.02 or job.is_done())
	job.cancel()
	var left = badges.get_data()
	equal(left.count(0), left.size())


func test_a_save_from_before_it_followed_loads_and_leaves_the_count_to_the_leader():
	prepare(0, [1, 2], 4)
	badges.follows = null
	badges.count = 8
	var larger = pipeline.save_state().wait()
	badges.follows = units
	equal(pipeline.load_state(larger), OK)
	holds([1, 2])
	units.reparent(self)
	var alone = pipeline.save_state().wait()
	units.set_data([1])
	equal(pipeline.load_state(alone), OK)
	holds([1])


func test_a_save_holds_the_population_at_any_capacity(backend):
	prepare(backend, [4, 1, 2, 3], 6)
	pipeline.move_child(badges, 0)
	drop_even()
	pipeline.run()
	var state = pipeline.save_state().wait()
	for capacity in [3, 50]:
		units.count = capacity
		units.append([7])
		var late = follower(units, "Late")
		late.set_data([5, 5])
		equal(pipeline.load_state(state), OK)
		holds([1, 3])
		equal([units.count, late.get_data()], [maxi(capacity, 6), PackedInt32Array([0, 0])])
		pipeline.reset_state()
		equal([units.count, badges.count, badges.get_data().size()], [capacity, capacity, 0])


func test_a_scene_holds_the_size_in_one_place():
	prepare(0, [], 5)
	pipeline.move_child(badges, 0)
	units.initial_data = PackedInt32Array([1, 2])
	badges.initial_data = badges_of([1, 2])
	var third = follower(badges, "Third")
	third.initial_data = PackedInt32Array([7, 8])
	pipeline.move_child(third, 0)
	third.owner = pipeline
	units.owner = pipeline
	badges.owner = pipeline
	var scene := PackedScene.new()
	scene.pack(pipeline)
	var state := scene.get_state()
	for index in state.get_node_property_count(1):
		check(state.get_node_property_name(1, index) not in ["count", "counter", "counted"])
	for copy in [scene.instantiate(), pipeline.duplicate()]:
		units = add(copy).get_node("Units")
		badges = copy.get_node("Badges")
		equal([badges.follows, badges.count], [units, 5])
		equal(copy.get_node("Third").get_data(), PackedInt32Array([7, 8]))
		holds([1, 2])
		units.append([5])
		copy.reset_state()
		holds([1, 2])


func test_what_would_put_it_out_of_step_is_refused():
	prepare(0, [1, 2], 3)
	var third = follower(badges, "Third")
	expect_error("Units", "cannot follow itself: Units > Third > Badges > Units")
	units.follows = third
	expect_error("Third", "cannot follow itself")
	third.follows = third
	expect_error("a counter cannot follow")
	units.counter.follows = units
	var longer = make_buffer(PackedInt32Array([1, 2, 3, 4]))
	for call in [
		badges.set_count.bind(2),
		badges.write.bind([1], 3),
		badges.set_data.bind([1, 2, 3, 4]),
		badges.copy_from.bind(longer),
		make_stage(ComputeScan, 0, {input = longer, output = badges}).run,
	]:
		expect_error("it follows Units, so it holds 3 elements")
		call.call()
	for call in [
		badges.append.bind(1), badges.set_counted.bind(true), badges.set_counter.bind(null)
	]:
		expect_error("Badges", "it follows Units, so")
		call.call()
	var head = APPEND + "\nAPPEND_BUFFER(2, int, badges);"
	expect_error('port "badges"', "it follows Units, so append there")
	refused(make_inline(pipeline, [], "APPEND(badges, 1);", {}, head).dispatch(1))
	expect_error("only if it is also the input")
	refused(make_stage(ComputeCompact, 0, {input = units, flags = units, output = badges}).run())
	equal([units.follows, third.follows], [null, badges])
	holds([1, 2])


func test_a_leader_cannot_outgrow_a_follower_of_fixed_size():
	prepare(0, [1, 2])
	var head = "layout(binding = 0) buffer Fixed { int fixed_[2]; };"
	var fixed = follower(units, "Fixed", ComputeBuffer.ELEMENT_AUTO)
	make_inline(pipeline, [], "fixed_[0] = 1;", {}, head).bind("Fixed", fixed)
	expect_error("Units", "its follower Fixed", "cannot hold 3")
	check(units.set_data([5, 6, 7]) != OK)
	holds([1, 2])
