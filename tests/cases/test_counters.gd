extends AgentsCase
## A counter behaves the same wherever it came from.

const ORIGINS := ["counted", "counter", "compaction"]
const APPEND := '#include "res://addons/compute_nodes/include/append.glslinc"\n'


## Three live units in room for four, under [member pipeline].
func make_units(origin, backend):
	pipeline = make_pipeline(backend)
	var units = make_buffer(4, pipeline, "Units")
	units.initial_data = PackedInt32Array([1, 2, 3])
	if origin == "counted":
		units.counted = true
	elif origin == "counter":
		units.counter = make_buffer(PackedInt64Array([3]), pipeline, "Alive")
	else:
		var ports = {input = units, output = units, flags = units}
		var bury = child(pipeline, ComputeCompact.new(), "Bury", ports)
		bury.run()
		bury.free()
	return units


func live(buffer):
	return Array(buffer.get_data())


func test_no_call_can_tell_where_a_counter_came_from(backend):
	for origin in ORIGINS:
		var units = make_units(origin, backend)
		equal(live(units), [1, 2, 3], origin)
		units.set_data([5, 6])
		units.append(7)
		equal([live(units), units.count], [[5, 6, 7], 4], origin)
		units.copy_from(make_buffer([8, 9]))
		equal([live(units), units.count], [[8, 9], 4], origin)
		units.clear()
		equal(live(units), [], origin)
		units.append([4])
		equal([Array(units.drain().wait()), live(units)], [[4], []], origin)


func test_an_append_after_a_reset_keeps_the_initial_data(backend):
	for origin in ORIGINS:
		var units = make_units(origin, backend)
		var head = APPEND + "APPEND_BUFFER(0, int, units);"
		var spawn = make_inline(pipeline, [], "APPEND(units, 9);", {}, head)
		pipeline.reset_state()
		allow_refusals("dropped")
		spawn.dispatch(1)
		equal(live(units).slice(0, 3), [1, 2, 3], origin)
		equal(live(units).size(), 4, origin)


func test_no_reader_sees_more_than_the_capacity(backend):
	for origin in ORIGINS:
		var units = make_units(origin, backend)
		var body = "uint at = atomicAdd(units_count[0], 1u); if (at < units.length()) units[at] = 7;"
		expect_warning("Units", "5 elements were dropped")
		make_inline(pipeline, ["int units", "uint units_count"], body).dispatch(6)
		equal(live(units.counter), [4], origin)
		units.count = 8
		equal(live(units), [1, 2, 3, 7], origin)
		await until(func(): return units.dropped_count == 5)


func test_length_is_the_live_count_where_no_guard_can_apply(backend):
	for origin in ORIGINS:
		var units = make_units(origin, backend)
		var calls = make_buffer([0], pipeline, "Calls")
		var body = "barrier(); if (i < units.length()) { units[i]--; atomicAdd(calls[0], 1); }"
		make_inline(pipeline, ["int units", "int calls"], body, {size_port = "units"}).run()
		equal([live(units), live(calls)], [[0, 1, 2], [3]], origin)


func test_buffers_that_share_a_counter_are_compacted_together(backend):
	var ids = make_units("counter", backend)
	var healths = make_buffer([10, 20, 30, 0], pipeline, "Healths")
	healths.counter = ids.counter
	healths.history = 1
	var ports = {input = ids, output = ids, flags = make_buffer([0, 1, 1, 0])}
	var bury = child(pipeline, ComputeCompact.new(), "Bury", ports)
	bury.run()
	healths.swap()
	equal([live(ids), live(healths)], [[2, 3], [20, 30]])
	bury.input = healths
	bury.output = healths
	expect_error("Bury", "shares the counter Alive", "Units")
	refused(bury.run())


func test_flags_that_share_the_counter_move_too(backend):
	var ids = make_units("counter", backend)
	var healths = make_buffer([0, 5, 7, 0], pipeline, "Healths")
	healths.counter = ids.counter
	child(pipeline, ComputeCompact.new(), "Bury", {input = ids, output = ids, flags = healths})
	pipeline.run()
	pipeline.run()
	equal([live(ids), live(healths)], [[2, 3], [5, 7]])


func test_only_the_first_buffer_of_a_counter_changes_the_count():
	var ids = make_units("counter", 0)
	var healths = make_buffer(4, pipeline, "Healths")
	healths.counter = ids.counter
	healths.set_data([10, 20])
	expect_error("Healths", "append to Units")
	equal(healths.append(30), ERR_INVALID_PARAMETER)
	equal([live(healths), healths.count], [[10, 20, 0], 4])


func test_counted_keeps_what_any_kind_of_write_has_filled():
	var units = make_buffer(100)
	units.element_type = ComputeBuffer.ELEMENT_INT
	units.write_bytes(PackedInt32Array([1, 2, 3]).to_byte_array())
	units.counted = true
	equal(live(units), [1, 2, 3])


func test_a_birth_from_the_kernel_that_steps_is_in_every_age(backend):
	var units = make_units("counted", backend)
	units.history = 1
	var head = APPEND + "APPEND_BUFFER(1, int, units);"
	var body = "units[i] = units_previous[i] + 10; if (i == 0u) { APPEND(units, 100); }"
	make_inline(pipeline, ["int units_previous"], body, {size_port = "units"}, head)
	pipeline.run()
	equal(live(units), [11, 12, 13, 100])
	units.swap()
	equal(live(units), [1, 2, 3, 100])


func test_a_new_element_is_in_every_age(backend):
	var units = make_units("counted", backend)
	units.count = 5
	units.history = 1
	var head = APPEND + "APPEND_BUFFER(0, int, units);"
	make_inline(pipeline, [], "APPEND(units, 4);", {}, head).dispatch(1)
	units.append(5)
	units.swap()
	equal(live(units), [1, 2, 3, 4, 5])


func test_an_input_that_is_shorter_than_the_dispatch_is_refused(backend):
	var units = make_units("counted", backend)
	var bonus = make_buffer([10, 10, 10], pipeline, "Bonus")
	var kernel = make_inline(pipeline, ["int units", "int bonus"], "units[i] += bonus[i];")
	equal(kernel.run().wait(), true, "it covers the live ones")
	expect_error("Inline", "4 invocations", "Bonus has only 3")
	refused(kernel.dispatch(4))
	equal(live(units), [11, 12, 13])
	bonus.count = 2
	expect_error("Inline", "3 elements are alive", "Bonus has only 2")
	equal(await kernel.run().wait_async(), null)


func test_doubles_that_are_written_before_a_port_is_known_stay_exact():
	var numbers = make_buffer(PackedFloat64Array([16777217.0, 0.1]))
	make_inline(self, ["double numbers"], "numbers[i] += 1.0lf;").bind("numbers", numbers)
	equal(numbers.get_data(), PackedFloat64Array([16777217.0, 0.1]))


func test_small_reads_hold_no_copy_of_a_large_buffer():
	var units = make_counted(1 << 22)
	units.append(1)
	var before = memory("VmRSS")
	var reads = range(40).map(func(index): return [units.append(index), units.read(index, 1)])
	check(memory("VmRSS") - before < 100 << 20)
	equal(Array(reads[-1][1].wait()), [38])
