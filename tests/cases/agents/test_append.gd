extends AgentsCase
## Elements that scripts and kernels add, and take out again.


func test_a_counted_buffer_starts_empty_and_shows_no_node():
	var buffer = make_counted(4)
	buffer.element_type = ComputeBuffer.ELEMENT_INT
	equal([buffer.get_data().size(), buffer.count, buffer.get_child_count()], [0, 4, 0])
	equal(buffer.counter.get_data(), uints([0]))
	buffer.set_data([1, 2, 3])
	equal(buffer.get_data(), PackedInt32Array([1, 2, 3]))
	equal(buffer.count, 4)
	var copy = make_counted(1)
	buffer.counter.write([2])
	copy.copy_from(buffer)
	equal(copy.get_data(), PackedInt32Array([1, 2]))
	buffer.clear()
	equal(buffer.get_data().size(), 0)
	buffer.counted = false
	equal([buffer.counter, buffer.get_data().size(), buffer.get_child_count(true)], [null, 4, 0])


func test_counted_survives_saving_and_duplicating():
	var top = own(Node.new())
	var buffer = make_counted(4, top)
	buffer.owner = top
	buffer.clear_on_run = true
	var scene = PackedScene.new()
	scene.pack(top)
	for copy in [own(scene.instantiate()).get_child(0), own(buffer.duplicate())]:
		# Godot 4.4 also copies the original's internal child, as an ordinary one.
		var internal = copy.get_child_count(true) - copy.get_child_count()
		equal([copy.counted, copy.clear_on_run, internal], [true, true, 1])
		check(copy.get_child_count() == 0 or Engine.get_version_info().hex < 0x040500)
		check(copy.counter != buffer.counter)


func test_append_with_no_counter_grows_as_an_array_does():
	var buffer = make_buffer()
	for data in [PackedVector2Array([Vector2.ONE]), [], Vector2.UP, [Vector2.DOWN]]:
		equal(buffer.append(data), OK)
	equal(buffer.get_data(), PackedVector2Array([Vector2.ONE, Vector2.UP, Vector2.DOWN]))


func test_scripts_and_kernels_append_in_call_order(backend):
	prepare(backend, 1, 100)
	events.append([{agent = 10}, {agent = 11}])
	pipeline.run()
	events.append({agent = PackedInt32Array([12, 13]), place = [Vector2.ONE, Vector2.UP]})
	pipeline.run()
	events.append({agent = 14})
	var all = await contents(events)
	equal(column(all, "agent"), [10, 11, 0, 12, 13, 0, 14])
	equal([all[4].place, all[4].frame, all[5].frame], [Vector2.UP, 0, 1])


func test_bad_data_is_refused_and_adds_nothing(backend):
	prepare(backend, 1, 10)
	var cases = [
		[{agent = [1, 2], frame = [1]}, ['"frame" has 1', '"agent" has 2']],
		[{agnet = [1]}, ["agnet", '"agent"']],
		[{agent = [1.5]}, ['"agent"']],
		["text", ["String"]],
	]
	for case in cases:
		expect_error.callv(["Events", "append"] + case[1])
		check(events.append(case[0]) != OK)
	equal(events.get_data(), [])


func test_drain_gives_each_element_once(backend):
	prepare(backend, 300, 1000)
	pipeline.run()
	var first = events.drain()
	emitter.set_shader_parameter("every", 100)
	pipeline.run()
	var drains = [first, events.drain(), events.drain()]
	await drains[2].wait_async()
	var numbers = drains.map(func(job): return sorted(column(job.wait(), "agent")))
	equal(numbers, [range(300), [0, 100, 200], []])


func test_what_does_not_fit_is_counted_and_logged_once(backend):
	prepare(backend, 5, 8)
	expect_warning("Events", "dropped_count")
	pipeline.run()
	pipeline.run()
	events.append([{}, {}, {}])
	equal((await contents(events)).size(), 8)
	await until(func(): return events.dropped_count == 5)
	events.count = 20
	equal((await contents(events)).size(), 8, "what was dropped does not come alive")
	pipeline.run()
	events.count = 10
	events.count = 20
	equal((await contents(events)).size(), 10)
	await until(func(): return events.dropped_count == 8)


func test_an_overflow_is_counted_though_the_same_run_empties_the_buffer(backend):
	prepare(backend, 5, 3)
	events.clear_on_run = true
	var outer = make_pipeline(backend)
	pipeline.reparent(outer)
	outer.iterations = 3
	expect_warning("Events", "dropped_count")
	outer.run()
	equal(column(await contents(events), "frame").size(), 3)
	await until(func(): return events.dropped_count == 6)


func test_clear_on_run_zeroes_a_buffer_with_no_counter(backend):
	var summing = make_pipeline(backend)
	var totals = make_buffer([5], summing, "Totals")
	make_adder(0, null, 2, summing)
	summing.iterations = 2
	totals.clear_on_run = true
	summing.run()
	summing.run()
	equal(await contents(totals), uints([4]))
	totals.clear_on_run = false
	summing.run()
	equal(await contents(totals), uints([8]))


func test_auto_drain_loses_and_doubles_nothing_whatever_happens(backend):
	var random = RandomNumberGenerator.new()
	random.seed = 3
	prepare(backend, 40, 100)
	var all = collect(events)
	var runs = 0
	expect_warning("Events", "dropped_count")
	for turn in 60:
		for _run in random.randi_range(0, 4):
			pipeline.run()
			runs += 1
		match random.randi_range(0, 9):
			0:
				events.count = random.randi_range(30, 400)
			1:
				events.clear_on_run = not events.clear_on_run
			2:
				emitter.shader.emit_changed()
		get_tree().paused = turn % 7 == 3
		await frames(1)
	get_tree().paused = false
	await until(func(): return all.elements.size() + all.dropped >= runs * 40)
	await frames(8)
	equal([all.elements.size() + all.dropped, events.dropped_count], [runs * 40, all.dropped])
	var steps = column(all.elements, "frame")
	equal(steps, sorted(steps), "earlier runs come first")
	var seen = {}
	for event in all.elements:
		seen[Vector2i(event.frame, event.agent)] = true
	equal(seen.size(), all.elements.size())


func test_auto_drain_is_silent_when_there_is_nothing_to_tell(backend):
	prepare(backend, 1, 10)
	agents.set_data([1])
	emitter.set_shader_parameter("every", 2)
	var all = collect(events)
	await pipeline.run().wait_async()
	await frames(8)
	equal(all.signals, 0)
	var before = stat("bytes_downloaded")
	await frames(8)
	equal(stat("bytes_downloaded"), before, "an idle buffer is not read")


func test_a_read_moves_about_as_many_bytes_as_are_alive(backend):
	prepare(backend, 3, 100_000)
	for case in [[3, 8192], [20_000, 500_000], [20_000, 500_000], [3, 500_000], [3, 8192]]:
		agents.set_data(PackedInt32Array(range(case[0])))
		await pipeline.run().wait_async()
		var before = stat("bytes_downloaded")
		var field = events.read_field("agent").wait() if case[0] > 3 else null
		var drained = await events.drain().wait_async()
		equal(sorted(column(drained, "agent")), range(case[0]))
		check(field == null or Array(field) == column(drained, "agent"))
		var moved = stat("bytes_downloaded") - before
		check(moved < case[1] * (2 if field else 1), "%d bytes for %d" % [moved, case[0]])


func test_an_append_buffer_needs_a_counter_and_gives_no_size(backend):
	prepare(backend, 2, 10)
	events.counted = false
	expect_error("Emit", "events_count", "counted")
	refused(pipeline.run(), ERR_UNCONFIGURED)
	events.counter = make_buffer([0])
	pipeline.run()
	equal((await contents(events)).size(), 2)


func test_a_count_port_takes_the_counter_unless_parameters_fill_it(backend):
	var source := """#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer Items { uint items[]; };
layout(binding = 1) readonly buffer ItemsCount { uint alive; };
void main() { items[gl_GlobalInvocationID.x] = alive; }"""
	var kernel := make_kernel_from(source, backend)
	var items = make_counted(5)
	kernel.bind("items", items)
	items.append([0, 0])
	kernel.dispatch()
	equal(items.get_data(), uints([2, 2]))
	kernel.set_shader_parameter("alive", 9)
	kernel.dispatch()
	equal(items.get_data(), uints([9, 9]))


func test_find_gives_the_first_live_match_or_null(backend):
	prepare(backend, 500, 1000)
	pipeline.run()
	pipeline.run()
	var jobs = [
		events.find("agent", 321), events.find("place", Vector2(-0.0, 0.5)), events.find("frame", 2)
	]
	events.drain()
	jobs.append(events.find("agent", 321))
	await jobs[3].wait_async()
	equal(jobs[0].wait(), {agent = 321, frame = 0, place = Vector2(321, 0.5)})
	equal(jobs[1].wait().agent, 0)
	equal([jobs[2].wait(), jobs[2].error, jobs[3].result, jobs[3].error], [null, OK, null, OK])
	equal(await agents.find("", 7).wait_async(), 7)
	expect_error("Events", "agnet", '"agent"')
	refused(events.find("agnet", 1))
	expect_error("Events", "value")
	refused(events.find("agent", Vector2.ONE))
