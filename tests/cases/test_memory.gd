extends CoreCase
## Growing, clearing and running out.

const MEGABYTE := 1 << 20


func test_writing_past_the_end_again_and_again_grows_by_steps(backend):
	var totals = make_buffer(MEGABYTE / 4)
	var adder = make_adder(backend, totals)
	await adder.dispatch().wait_async()
	var before = [memory("VmHWM"), stat("bytes_uploaded"), stat("bytes_downloaded")]
	for index in 1000:
		equal(totals.write([index], totals.count), OK)
	await adder.dispatch().wait_async()
	check(memory("VmHWM") - before[0] < 100 * MEGABYTE, "a copy for each write")
	check(stat("bytes_uploaded") - before[1] < MEGABYTE / 4)
	equal(stat("bytes_downloaded"), before[2])
	equal(await totals.read(MEGABYTE / 4 - 1).wait_async(), uints([2] + range(1, 1001)))


func test_room_that_was_kept_from_a_larger_count_reads_as_zero(backend):
	var totals = make_buffer([1, 2, 3, 4])
	var adder = make_adder(backend, totals)
	adder.dispatch()
	totals.count = 3
	totals.count = 4
	adder.dispatch()
	equal(await contents(totals), uints([3, 4, 5, 1]))


func test_a_texture_is_cleared_where_it_is(backend):
	var field = add(ComputeTexture.new())
	field.size = Vector3i(512, 512, 1)
	var inverted = add(ComputeTexture.new())
	inverted.size = field.size
	var kernel = make_kernel("drawing/invert", backend, {source = field, inverted = inverted})
	await kernel.dispatch().wait_async()
	var before = stat("bytes_uploaded")
	field.clear(Color.RED)
	await kernel.dispatch().wait_async()
	check(stat("bytes_uploaded") - before < 1024)
	var color = (await inverted.read().wait_async()).get_pixel(511, 511)
	near([color.r, color.g, color.b], [0, 1, 1])


func test_a_buffer_in_an_array_is_laid_out_as_one_that_is_bound_plainly(backend):
	var data = make_buffer(PackedInt32Array([1, 2, 3]))
	make_kernel("double", backend, {data = [data]}).dispatch()
	equal(await contents(data), floats([2, 4, 6]))


func test_a_read_that_does_not_fit_in_memory_fails_its_job():
	if not can_limit_memory():
		return
	for is_written in [false, true]:
		var huge = make_buffer(null, self, "Huge")
		huge.element_type = ComputeBuffer.ELEMENT_FLOAT
		huge.count = 100_000_000
		if is_written:
			huge.write([1.0])
		leave_room(200 * MEGABYTE)
		expect_error("Huge", "could not give")
		var job = huge.read()
		var result = job.wait()
		leave_room(0)
		equal([result, job.error], [null, ERR_OUT_OF_MEMORY])
		equal(huge.read(0, 1).wait(), floats([int(is_written)]))
		huge.free()


func test_a_write_that_needs_a_copy_for_the_history_fails_and_changes_nothing():
	if not can_limit_memory():
		return
	var huge = make_buffer(null, self, "Huge")
	huge.element_type = ComputeBuffer.ELEMENT_FLOAT
	huge.count = 100_000_000
	huge.write([1.0])
	huge.history = 1
	leave_room(200 * MEGABYTE)
	expect_error("Huge", "could not give")
	var error = huge.write([2.0])
	leave_room(0)
	equal([error, huge.read(0, 1).wait()], [ERR_OUT_OF_MEMORY, floats([1])])
