extends CoreCase
## Struct members, members that stand before the array, and blocks with no array.

var swarm: ComputeBuffer
var kernel: ComputeKernel


func prepare(backend):
	swarm = make_buffer()
	kernel = make_kernel("header", backend, {swarm = swarm})
	swarm.set_data([{id = 1, velocity = Vector2(1, 2)}, {id = 2, position = Vector3(3, 4, 5)}])


func test_missing_keys_are_zero():
	prepare(0)
	equal(swarm.get_data()[0], {position = Vector3.ZERO, id = 1, velocity = Vector2(1, 2)})
	swarm.write([{id = 9}], 1)
	equal(swarm.get_data()[1], {position = Vector3.ZERO, id = 9, velocity = Vector2.ZERO})


func test_fields_on_the_host():
	prepare(0)
	equal(swarm.write_field("id", [7], 1), OK)
	equal(swarm.write_field("gain", 2), OK)
	equal(swarm.read_field("id").wait(), uints([1, 7]))
	equal(swarm.read_field("position", 1, 1).wait(), PackedVector3Array([Vector3(3, 4, 5)]))
	equal(swarm.read_field("gain").wait(), 2.0)


func test_fields_between_dispatches_leave_the_other_members(backend):
	prepare(backend)
	swarm.write_field("gain", 2.0)
	kernel.dispatch()
	swarm.write_field("velocity", PackedVector2Array([Vector2(10, 0), Vector2(0, 10)]))
	swarm.write_field("gain", 1.0)
	kernel.dispatch()
	var positions = swarm.read_field("position")
	var ids = swarm.read_field("id", 1)
	equal(await swarm.read_field("visits").wait_async(), 4)
	equal(positions.wait(), PackedVector3Array([Vector3(12, 4, 0), Vector3(3, 14, 5)]))
	equal(ids.wait(), uints([4]))


func test_write_field_grows_the_buffer(backend):
	prepare(backend)
	kernel.dispatch()
	equal(swarm.write_field("id", [8, 9], 2), OK)
	equal(swarm.read_field("id").wait(), uints([2, 3, 8, 9]))


func test_the_header_survives_resizing(backend):
	prepare(backend)
	kernel.dispatch()
	swarm.count = 0
	swarm.count = 40
	kernel.dispatch()
	equal(swarm.read_field("visits").wait(), 42)


func test_a_buffer_takes_the_size_of_a_fixed_block(backend):
	var summary = make_buffer()
	kernel = make_kernel("summary", backend, {values = make_buffer([5, 6]), summary = summary})
	kernel.dispatch(2)
	equal(await contents(summary), {total = 11, visits = 2, known_length = 2})
	summary.write_field("total", 100)
	kernel.dispatch(1)
	equal(summary.read_field("total").wait(), 105)
	summary.set_data({visits = 7})
	equal(summary.get_data(), {total = 0, visits = 7, known_length = 0})


func test_unknown_names_list_the_members_and_change_nothing():
	prepare(0)
	var before = swarm.get_data()
	expect_error("Data", "postion", "position", "velocity")
	check(swarm.set_data([{id = 5}, {postion = Vector3.ONE}]) != OK)
	expect_error("Data", "speed", "velocity", "gain")
	check(swarm.write_field("speed", [1]) != OK)
	expect_error("Data", "speed", "velocity")
	refused(swarm.read_field("speed"))
	expect_error("Data", "id", "-1")
	check(swarm.write_field("id", [1, 2, -1]) != OK)
	equal(swarm.get_data(), before)


func test_early_data_that_does_not_suit_the_port_refuses_the_binding():
	swarm = make_buffer([{postion = Vector3.ONE}])
	kernel = make_kernel("header")
	expect_error("Header", "header.glsl", "postion", "position")
	check(kernel.bind("swarm", swarm) != OK)
	equal(kernel.get("binding/swarm"), null)


func test_structs_written_before_binding_move_to_the_shaders_layout(backend):
	swarm = make_buffer()
	expect_error("Data", "type", "bind")
	check(swarm.write_field("gain", 3.0) != OK)
	swarm.set_data([{velocity = Vector2i(1, 2), id = 5}])
	kernel = make_kernel("header", backend, {swarm = swarm})
	swarm.write_field("gain", 3.0)
	kernel.dispatch()
	equal(swarm.get_data(), [{position = Vector3(3, 6, 0), id = 6, velocity = Vector2(1, 2)}])
