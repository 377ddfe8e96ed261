extends LibraryCase
## The stages with each other, across backends and at full size.

const CPU := ComputeServer.BACKEND_CPU


func timeout_seconds():
	return 180.0


func test_a_chain_that_changes_backend_at_every_stage(backend):
	for first in 2:
		var on = func(stage): return [backend, CPU][(stage + first) % 2]
		var pipeline = make_pipeline()
		var numbers = ints(5000, -3, 40)
		var input = make_buffer(numbers)
		var kept = make_buffer()
		var sums = make_buffer()
		var most = make_buffer()
		var compact = {input = input, flags = input, output = kept}
		make_stage(ComputeCompact, on.call(0), compact, pipeline)
		make_stage(ComputeSort, on.call(1), {keys = kept, descending = true}, pipeline)
		make_stage(ComputeScan, on.call(2), {input = kept, output = sums}, pipeline)
		var reduce = {input = sums, output = most, operation = ComputeReduce.OP_MAX}
		make_stage(ComputeReduce, on.call(3), reduce, pipeline)
		pipeline.iterations = 2
		equal(await pipeline.run().wait_async(), true)
		var sorted = Array(numbers).filter(func(number): return number != 0)
		sorted.sort()
		sorted.reverse()
		var expected = [0]
		for number in sorted.slice(0, -1):
			expected.append(expected[-1] + number)
		equal(Array(sums.get_data()), expected)
		equal(most.get_data()[0], expected.max())


func test_float_sums_agree_with_the_cpu_in_every_bit(backend):
	var numbers = PackedFloat32Array(range(9001).map(func(_i): return random.randfn() * 1e3))
	var results = []
	for each in [backend, CPU]:
		for type in [ComputeScan, ComputeReduce]:
			var output = make_buffer()
			make_stage(type, each, {input = make_buffer(numbers), output = output}).run()
			results.append(output.get_data())
	equal(results.slice(0, 2), results.slice(2))


func test_a_checked_kernel_searches_a_grid(backend):
	var pipeline = make_pipeline(backend)
	var agents = make_buffer(null, pipeline, "Agents")
	var counts = make_buffer(3, pipeline, "Counts")
	var properties = {agents = agents, position_field = "position", radius = 2.5}
	make_stage(ComputeGrid, 0, properties, pipeline)
	make_kernel("library/count_neighbors", 0, {}, pipeline).check_bounds = true
	agents.set_data([0, 2, 5].map(func(x): return {position = Vector2(x, 0)}))
	equal(await pipeline.run().wait_async(), true)
	equal(Array(counts.get_data()), [2, 2, 1])


func test_a_scan_follows_its_input_to_another_counter_or_none(backend):
	var counted = make_buffer(PackedInt32Array([1, 2, 3]))
	make_counter(counted, 2)
	var output = make_buffer()
	var scan = make_stage(ComputeScan, backend, {input = counted, output = output})
	scan.run()
	equal(output.get_data(), PackedInt32Array([0, 1]))
	make_counter(counted, 1)
	scan.run()
	equal(output.get_data(), PackedInt32Array([0]))
	scan.input = make_buffer(PackedInt32Array([5, 5, 5, 5]))
	scan.run()
	equal(output.get_data(), PackedInt32Array([0, 5, 10, 15]))


## Past 65,535 workgroups, so a device takes each move in several dispatches.
func test_twenty_million_elements():
	var count = 20_000_003
	var ones = PackedInt32Array()
	ones.resize(count)
	ones.fill(1)
	var numbers = make_buffer(ones)
	var total = make_buffer()
	make_stage(ComputeScan, 0, {input = numbers, output = numbers}).run()
	make_stage(ComputeCompact, 0, {input = numbers, flags = numbers, output = numbers}).run()
	make_stage(ComputeSort, 0, {keys = numbers, descending = true}).run()
	make_stage(ComputeReduce, 0, {input = numbers, output = total}).run()
	var sorted = numbers.get_data()
	equal(sorted.size(), count - 1)
	var indices = range(0, count - 1, 2039) + [count - 2]
	equal(Array(picked(sorted, indices)), indices.map(func(index): return count - 1 - index))
	equal(total.get_data()[0] & 0xFFFFFFFF, (count * (count - 1) >> 1) & 0xFFFFFFFF)
