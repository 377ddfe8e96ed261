extends CoreCase
## Sharing buffers with code that uses the main RenderingDevice itself.

var device := RenderingServer.get_rendering_device()


func configurations():
	return ["forward", "threaded"]


func on_render_thread(work: Callable):
	var results = []
	RenderingServer.call_on_render_thread(func(): results.append(work.call()))
	await until(func(): return not results.is_empty())
	return results[0]


func foreign_buffer(values):
	var bytes = floats(values).to_byte_array()
	return await on_render_thread(func(): return device.storage_buffer_create(bytes.size(), bytes))


func floats_in(rid, count):
	var bytes = await on_render_thread(func(): return device.buffer_get_data(rid, 0, count * 4))
	return bytes.to_float32_array()


func release(rid):
	await on_render_thread(func(): device.free_rid(rid))


func test_a_lent_rid_follows_work_on_any_backend(backend):
	var numbers = make_buffer(floats([1, 2]))
	var rid = numbers.get_rid()
	equal(await floats_in(rid, 2), floats([1, 2]))
	await make_kernel("double", backend, {data = numbers}).dispatch().wait_async()
	numbers.write([9], 1)
	await until(func(): return stat("jobs_in_flight") == 0)
	await frames(4)
	equal(numbers.get_rid(), rid)
	equal(await floats_in(rid, 2), floats([2, 9]))


func test_outside_writes_show_once_marked(backend):
	var numbers = make_buffer(floats([1, 2]))
	var rid = numbers.get_rid()
	await on_render_thread(
		func(): return device.buffer_update(rid, 0, 4, floats([5]).to_byte_array())
	)
	numbers.mark_gpu_modified()
	make_kernel("double", backend, {data = numbers}).dispatch()
	equal(numbers.get_data(), floats([10, 4]))


func test_resizing_announces_the_new_rid():
	var numbers = make_buffer(floats([1, 2]))
	var old = numbers.get_rid()
	var heard = record(numbers.rid_changed)
	numbers.count = 100
	await until(func(): return heard.size() == 1)
	check(numbers.get_rid() != old)
	equal(await floats_in(numbers.get_rid(), 3), floats([1, 2, 0]))


func test_a_borrowed_rid_is_used_in_place_and_never_freed(backend):
	var rid = await foreign_buffer([1, 2, 3])
	var numbers = make_buffer()
	equal(numbers.borrow_rid(rid, 12), OK)
	make_kernel("double", backend, {data = numbers}).dispatch()
	equal(numbers.count, 3)
	equal(await contents(numbers), floats([2, 4, 6]))
	numbers.free()
	await frames(6)
	equal(await floats_in(rid, 3), floats([2, 4, 6]))
	await release(rid)


func test_bad_loans_are_refused():
	var rid = await foreign_buffer([1])
	var numbers = make_buffer(floats([7]))
	for case in [[RID(), 4], [get_viewport().get_viewport_rid(), 4], [rid, -4], [rid, 1 << 32]]:
		expect_error("Data")
		check(numbers.borrow_rid(case[0], case[1]) != OK)
	equal(numbers.get_data(), floats([7]))
	await release(rid)


func test_a_raw_rid_binds_directly():
	var rid = await foreign_buffer([1, 2, 3, 4])
	var kernel = make_kernel("double", ComputeServer.BACKEND_FRAME, {data = rid})
	await kernel.dispatch(3).wait_async()
	equal(await floats_in(rid, 4), floats([2, 4, 6, 4]))
	expect_error("Double", "size", "RID")
	refused(kernel.dispatch())
	kernel.backend = ComputeServer.BACKEND_BACKGROUND
	expect_error("Double", "data", "FRAME")
	refused(kernel.dispatch(3))
	await release(rid)


func test_a_rid_freed_by_its_owner_fails_the_job():
	for borrowed in [false, true]:
		var rid = await foreign_buffer([1, 2, 3, 4])
		var resource = rid
		if borrowed:
			resource = make_buffer()
			resource.borrow_rid(rid, 16)
		var kernel = make_kernel("double", ComputeServer.BACKEND_FRAME, {data = resource})
		await kernel.dispatch(4).wait_async()
		await release(rid)
		expect_error("Double", "freed")
		var job = kernel.dispatch(4)
		await job.wait_async()
		if borrowed:
			expect_error("freed")
		var read = resource.read() if borrowed else job
		await read.wait_async()
		check(
			job.error != OK and read.error != OK and "freed" in job.error_message, job.error_message
		)


func test_a_raw_rid_has_its_exact_length():
	var seen = make_buffer(1)
	var kernel: ComputeKernel = add(ComputeKernel.new())
	kernel.shader = (
		ComputeServer
		. compile(
			"""#version 450
		layout(binding = 0) readonly buffer Raw { float head; float raw[]; };
		layout(binding = 1) buffer Seen { uint seen[]; };
		void main() { seen[0] = raw.length(); }"""
		)
	)
	kernel.bind("seen", seen)
	for count in [2, 11, 8192, 70_001]:
		var rid = await foreign_buffer(range(count))
		kernel.bind("raw", rid)
		kernel.dispatch(1)
		equal(await contents(seen), uints([count - 1]))
		await release(rid)
