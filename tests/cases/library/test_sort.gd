extends LibraryCase


## The indices in a stable order, by the engine's comparison sort.
func order_of(keys, descending):
	var ranks = []
	for index in keys.size():
		# One over a zero tells the two apart.
		var rank = [keys[index], 1.0 / keys[index] if keys[index] == 0 else 0.0]
		ranks.append([-rank[0], -rank[1], index] if descending else rank + [index])
	ranks.sort()
	return ranks.map(func(rank): return rank[2])


func test_every_boundary_and_kind_of_key(backend):
	var values = make_buffer()
	var sort = make_stage(ComputeSort, backend, {values = values})
	for length in LENGTHS:
		var all = [ints(length), ints(length, -3, 3), integers(length, 0, 0xFFFFFFFF)]
		for keys in all + [floats(length)]:
			sort.keys = make_buffer(keys)
			sort.descending = random.randf() < 0.5
			values.set_data(PackedInt32Array(range(length)))
			sort.run()
			var order = order_of(keys, sort.descending)
			equal(Array(values.get_data()), order, str(length))
			equal(sort.keys.get_data().to_byte_array(), picked(keys, order).to_byte_array())


func test_keys_alone_past_one_tile_of_counts(backend):
	var numbers = ints(128 * 2048 + 77)
	var keys = make_buffer(numbers)
	make_stage(ComputeSort, backend, {keys = keys}).run()
	numbers.sort()
	check(keys.get_data() == numbers)


func test_structs_move_and_the_dead_stay(backend):
	var particles = make_buffer()
	make_kernel("library/particles", backend, {particles = particles})
	particles.set_data(range(3000).map(func(i): return {position = Vector3.ONE * i, life = i}))
	particles.write_field("gravity", 9.5)
	var before = particles.get_data()
	var numbers = ints(3000, 0, 99)
	var keys = make_buffer(numbers)
	make_counter(keys, 2100)
	make_stage(ComputeSort, backend, {keys = keys, values = particles}).run()
	var order = order_of(numbers.slice(0, 2100), false) + range(2100, 3000)
	equal(particles.get_data(), picked(before, order))
	equal(particles.read_field("gravity").wait(), 9.5)
	equal(keys.read_bytes().wait().to_int32_array(), picked(numbers, order))


func test_a_cancelled_run_spoils_no_other_buffer(backend):
	var sort = make_stage(ComputeSort, backend, {keys = make_buffer(ints(50_000))})
	var first = sort.run()
	sort.keys = make_buffer(PackedInt32Array([3, 1, 2]))
	var second = sort.run()
	first.cancel()
	equal(await second.wait_async(), true)
	equal(sort.keys.get_data(), PackedInt32Array([1, 2, 3]))


func test_refusals(backend):
	var keys = make_buffer(PackedVector2Array([Vector2.ONE]))
	var sort = make_stage(ComputeSort, backend, {keys = keys})
	expect_error("keys", "floats, ints or uints", "vec2")
	refused(sort.run())
	sort.keys = make_buffer(PackedInt32Array([2, 1]))
	sort.values = keys
	expect_error("values", "each of the 2 in keys", "has 1")
	refused(sort.run())
	sort.values = sort.keys
	expect_error("is also keys")
	refused(sort.run())
	equal(sort.keys.get_data(), PackedInt32Array([2, 1]))
