extends CoreCase
## ComputeBuffer's contents, edited while the newest copy is on the host or on a device.


## A buffer of [code]uint[/code] whose newest contents, [param values], a kernel has just made.
func computed(values, backend):
	var buffer = make_buffer(values.map(func(value): return value - 1))
	make_adder(backend, buffer).dispatch()
	return buffer


func test_resizing_keeps_contents_and_adds_zeros(backend):
	var buffer = computed([1, 2, 3], backend)
	buffer.count = 5
	equal(await contents(buffer), uints([1, 2, 3, 0, 0]))
	make_adder(backend, buffer).dispatch()
	buffer.count = 2
	buffer.count = 4
	equal(await contents(buffer), uints([2, 3, 0, 0]))
	buffer.count = 0
	equal(await contents(buffer), uints([]))


func test_write_patches_and_grows(backend):
	var buffer = computed([1, 2, 3], backend)
	equal(buffer.write([9], 1), OK)
	equal(buffer.write([7, 8], 4), OK)
	equal(buffer.count, 6)
	equal(await contents(buffer), uints([1, 9, 3, 0, 7, 8]))


func test_set_data_replaces_contents_and_count(backend):
	var buffer = computed([1, 2, 3], backend)
	equal(buffer.set_data([5]), OK)
	equal(buffer.count, 1)
	make_adder(backend, buffer).dispatch()
	equal(buffer.get_data(), uints([6]))


func test_ranges_are_read(backend):
	var buffer = computed([1, 2, 3, 4], backend)
	equal(buffer.read(1, 2).wait(), uints([2, 3]))
	equal(buffer.read(3).wait(), uints([4]))
	equal(buffer.read(4).wait(), uints([]))
	equal(buffer.read(1, 0).wait(), uints([]))


func test_clear_keeps_the_count(backend):
	var buffer = computed([1, 2, 3], backend)
	buffer.clear()
	make_adder(backend, buffer).dispatch()
	equal(buffer.get_data(), uints([1, 1, 1]))


func test_a_copy_is_a_snapshot(backend):
	var source = computed([1, 2, 3], backend)
	var copy = make_buffer()
	equal(copy.copy_from(source), OK)
	make_adder(backend, source, 10).dispatch()
	make_adder(backend, copy, 100).dispatch()
	equal(source.get_data(), uints([11, 12, 13]))
	equal(copy.get_data(), uints([101, 102, 103]))


func test_bytes_need_no_alignment(backend):
	var buffer = computed([0x04030201, 0x08070605], backend)
	equal(buffer.write_bytes(PackedByteArray([0xAA, 0xBB]), 3), OK)
	equal(buffer.write_bytes(PackedByteArray()), OK)
	equal(buffer.read_bytes(2, 5).wait(), PackedByteArray([3, 0xAA, 0xBB, 6, 7]))
	equal(buffer.get_data(), uints([0xAA030201, 0x080706BB]))


func test_bytes_written_before_binding_are_taken_as_they_are(backend):
	var buffer = make_buffer()
	buffer.write_bytes(floats([1, 2, 3]).to_byte_array())
	make_kernel("double", backend, {data = buffer}).dispatch()
	equal(buffer.get_data(), floats([2, 4, 6]))


func test_writes_and_reads_between_dispatches_keep_call_order(backend):
	var buffer = make_buffer([0, 0])
	var adder = make_adder(backend, buffer)
	var reads = []
	for step in 20:
		buffer.write([step * 10], 1)
		adder.dispatch()
		reads.append(buffer.read())
	for step in 20:
		equal(await reads[step].wait_async(), uints([step + 1, step * 10 + 1]))


func test_a_read_of_host_data_is_a_snapshot():
	var buffer = make_buffer(floats([1]))
	var read = buffer.read()
	buffer.write([2])
	equal(await read.wait_async(), floats([1]))


func test_random_edits_on_every_backend_match_an_array(backend):
	var random = RandomNumberGenerator.new()
	random.seed = backend
	var model = [0]
	var buffer = make_buffer(model)
	var backends = [backend, ComputeServer.BACKEND_FRAME, ComputeServer.BACKEND_BACKGROUND]
	var adders = backends.map(func(each): return make_adder(each, buffer))
	var reads = []
	for step in 300:
		var index = random.randi() % model.size()
		match random.randi() % 6:
			0:
				buffer.write([step], index)
				model[index] = step
			1:
				buffer.count = random.randi_range(1, 9)
				model.resize(buffer.count)
				model = model.map(func(value): return value if value else 0)
			2:
				reads.append([buffer.read(index), uints(model.slice(index))])
			_:
				adders[random.randi() % 3].dispatch()
				model = model.map(func(value): return value + 1)
	equal(buffer.get_data(), uints(model))
	for read in reads:
		equal(read[0].wait(), read[1])


func test_nodes_work_outside_the_tree(backend):
	var holder = own(Node.new())
	var buffer = make_buffer([1], holder)
	make_adder(backend, buffer, 2, holder).dispatch()
	equal(await contents(buffer), uints([3]))


func test_bad_ranges_change_nothing():
	var buffer = make_buffer(floats([1, 2, 3]))
	for first in [-1, 1 << 32, (1 << 62) + 1]:
		expect_error("Data", first)
		check(buffer.write([1], first) != OK)
		expect_error("Data", first)
		check(buffer.write_bytes(PackedByteArray([1]), first) != OK)
		expect_error("Data", first)
		refused(buffer.read(first))
		expect_error("Data", first)
		refused(buffer.read_bytes(first, 4))
		expect_error("Data", first)
		buffer.count = first
	expect_error("Data", "3")
	refused(buffer.read(2, 2))
	expect_error("Data", "-2")
	refused(buffer.read(0, -2))
	expect_error("Data", "12")
	refused(buffer.read_bytes(10, 3))
	expect_error("Data", "-1")
	buffer.history = -1
	expect_error("Data", "null")
	check(buffer.copy_from(null) != OK)
	equal(buffer.get_data(), floats([1, 2, 3]))


func test_auto_read_follows_each_frame_that_wrote(backend):
	var buffer = make_buffer([0, 10, 20])
	var adder = make_adder(backend, buffer)
	await frames(2)
	buffer.auto_read = true
	buffer.auto_read_first = 1
	buffer.auto_read_count = 1
	var heard = record(buffer.data_ready)
	for step in 3:
		adder.dispatch()
		adder.dispatch()
		await until(func(): return heard.size() > step)
	await frames(10)
	equal(heard, [uints([12]), uints([14]), uints([16])])
	buffer.auto_read = false
	await adder.dispatch().wait_async()
	await frames(10)
	equal(heard.size(), 3)


func test_auto_read_of_one_field(backend):
	var buffer = make_buffer([{id = 4}, {id = 6}])
	buffer.auto_read_field = "id"
	buffer.auto_read = true
	make_kernel("header", backend, {swarm = buffer}).dispatch()
	equal(await buffer.data_ready, uints([5, 7]))
