extends LibraryCase


func test_integers_at_every_boundary(backend):
	var input = make_buffer()
	var output = make_buffer()
	var scan = make_stage(ComputeScan, backend, {input = input, output = output})
	for length in LENGTHS:
		var numbers = ints(length)
		input.set_data(numbers)
		var sums = PackedInt32Array([0])
		for number in numbers:
			sums.append(sums[-1] + number)
		for inclusive in [false, true]:
			scan.inclusive = inclusive
			scan.run()
			equal(output.get_data(), sums.slice(1) if inclusive else sums.slice(0, -1), str(length))


func test_three_levels_in_place(backend):
	var numbers = PackedInt32Array()
	numbers.resize(2048 * 2048 + 5)
	numbers.fill(3)
	var buffer = make_buffer(numbers)
	var total = make_buffer()
	make_stage(ComputeReduce, backend, {input = buffer, output = total}).run()
	make_stage(ComputeScan, backend, {input = buffer, output = buffer}).run()
	equal(total.get_data(), PackedInt32Array([numbers.size() * 3]))
	var indices = range(0, numbers.size(), 2047) + range(numbers.size() - 9, numbers.size())
	equal(Array(picked(buffer.get_data(), indices)), indices.map(func(i): return i * 3))


func test_vectors_and_infinity(backend):
	var vectors = PackedVector3Array()
	var sums = PackedVector3Array([Vector3.ZERO])
	for i in 5000:
		vectors.append(Vector3(i % 7 - 3.5, 0.25, INF if i == 3000 else -1.0))
		sums.append(sums[-1] + vectors[-1])
	var output = make_buffer()
	make_stage(ComputeScan, backend, {input = make_buffer(vectors), output = output}).run()
	equal(output.get_data(), sums.slice(0, -1))


func test_the_live_count_is_followed_and_clamped(backend):
	var input = make_buffer(PackedInt64Array(range(5000)))
	var counter = make_counter(input, 0)
	var sums = make_buffer()
	var total = make_buffer()
	var scan = make_stage(ComputeScan, backend, {input = input, output = sums, inclusive = true})
	var reduce = make_stage(ComputeReduce, backend, {input = input, output = total})
	for alive in [4100, 0, 1, 2048, 2049, 0xFFFFFFFF]:
		counter.write([alive])
		scan.run()
		reduce.run()
		var count = mini(alive, 5000)
		equal(Array(sums.get_data()), range(count).map(func(i): return i * (i + 1) >> 1))
		equal(total.get_data()[0], count * (count - 1) >> 1)
	equal(sums.counter, counter)


func test_reduce_at_every_boundary(backend):
	var output = make_buffer()
	var reduce = make_stage(ComputeReduce, backend, {output = output})
	for length in LENGTHS.slice(1):
		for numbers in [ints(length), integers(length, 0, 0xFFFFFFFF), floats(length)]:
			reduce.input = make_buffer(numbers)
			var expected = numbers.slice(0, 0)
			expected.append_array([Array(numbers).min(), Array(numbers).max()])
			if not numbers is PackedFloat32Array:
				var sum = Array(numbers).reduce(func(a, b): return a + b)
				expected.append(sum & 0xFFFFFFFF)
			for index in expected.size():
				reduce.operation = [ComputeReduce.OP_MIN, ComputeReduce.OP_MAX, 0][index]
				reduce.run()
				equal(output.get_data()[0], expected[index], "%d, %d" % [length, index])


func test_reduce_of_nothing_and_of_nan(backend):
	var input = make_buffer(PackedFloat32Array())
	var output = make_buffer()
	var reduce = make_stage(ComputeReduce, backend, {input = input, output = output})
	var results = []
	for numbers in [[], [NAN, 2, -NAN, -1, NAN]]:
		input.set_data(PackedFloat32Array(numbers))
		for operation in [ComputeReduce.OP_SUM, ComputeReduce.OP_MIN, ComputeReduce.OP_MAX]:
			reduce.operation = operation
			reduce.run()
			results.append(output.get_data()[0])
	check(is_nan(results.pop_at(3)))
	equal(results, [0.0, INF, -INF, -1.0, 2.0])


func test_reduce_a_field_behind_a_header(backend):
	var particles = make_buffer()
	make_kernel("library/particles", backend, {particles = particles})
	particles.set_data([{position = Vector3(1, 5, -2), mass = 2}, {position = Vector3(3, 4, -1)}])
	particles.write_field("gravity", 99.0)
	var output = make_buffer()
	var reduce = make_stage(ComputeReduce, backend, {input = particles, output = output})
	expect_error("Stage", "input", '"position", "life", "mass"')
	refused(reduce.run())
	reduce.field = "speed"
	expect_error('no field "speed"')
	refused(reduce.run())
	equal(output.count, 0)
	reduce.field = "mass"
	reduce.run()
	equal(output.get_data(), PackedFloat32Array([2]))
	reduce.field = "position"
	reduce.operation = ComputeReduce.OP_MAX
	reduce.run()
	equal(output.get_data(), PackedVector3Array([Vector3(3, 5, -1)]))


func test_refusals(backend):
	var scan = make_stage(ComputeScan, backend, {})
	expect_error("Stage", "input is not set")
	refused(scan.run(), ERR_UNCONFIGURED)
	scan.input = make_buffer(3)
	scan.output = make_buffer(PackedFloat32Array([7]))
	expect_error("input", "no element type")
	refused(scan.run())
	scan.input.set_data(PackedInt32Array([1, 2]))
	make_kernel("double", backend, {data = scan.output})
	expect_error("output", "must hold 4-byte int", "float")
	refused(scan.run())
	equal(scan.output.get_data(), PackedFloat32Array([7]))
	scan.output.free()
	expect_error("output", "freed")
	refused(scan.run())

	var reduce = make_stage(ComputeReduce, backend, {input = scan.input, output = scan.input})
	expect_error("is also input")
	refused(reduce.run())
	expect_error("operation", "3")
	reduce.operation = 3
	equal(reduce.operation, ComputeReduce.OP_SUM)
