extends LibraryCase
## The library's kernels have forms for one workgroup and for many, with subgroups and without.

const COUNTS := [700, 2048, 9001]
const MARKER := """#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer Marks { uint marks[]; };
void main() { marks[gl_GlobalInvocationID.x]++; }"""
const AGER := """#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Old { int data_previous[]; };
layout(binding = 1) writeonly buffer New { int data[]; };
void main() { data[gl_GlobalInvocationID.x] = data_previous[gl_GlobalInvocationID.x] + 1000; }"""
const COPIER := """#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer From { int from[]; };
layout(binding = 1) writeonly buffer To { int to[]; };
void main() { to[gl_GlobalInvocationID.x] = from[gl_GlobalInvocationID.x]; }"""
const HALVER := """#version 450
layout(binding = 0) buffer Counter { uint counter[]; };
void main() { counter[0] /= 2u; }"""


func timeout_seconds():
	return 240.0


func test_a_sort_is_stable(backend):
	for count in COUNTS:
		var numbers = ints(count, -300, 300)
		var order = range(count)
		order.sort_custom(func(a, b): return [numbers[a], a] < [numbers[b], b])
		var pairs = PackedVector2Array(range(count).map(func(i): return Vector2(i, -i)))
		for values in [PackedInt32Array(range(count)), pairs]:
			var stage = make_stage(
				ComputeSort, backend, {keys = make_buffer(numbers), values = make_buffer(values)}
			)
			stage.run()
			equal(stage.keys.get_data(), picked(numbers, order))
			equal(stage.values.get_data(), picked(values, order))


func test_a_compaction_moves_more_buffers_than_one_dispatch_takes(backend):
	for count in COUNTS:
		var numbers = ints(count, 0, 5)
		var all = [numbers] + range(5).map(func(_n): return ints(count))
		var buffers = all.map(make_buffer)
		make_counter(buffers[0], count)
		for buffer in buffers.slice(1):
			buffer.counter = buffers[0].counter
		var in_place := {input = buffers[0], flags = buffers[0], output = buffers[0]}
		make_stage(ComputeCompact, backend, in_place).run()
		var kept = range(count).filter(func(i): return numbers[i] != 0)
		for n in all.size():
			equal(buffers[n].get_data(), picked(all[n], kept))


## Its three ages hold the numbers plus 2000, plus 1000, and as they are.
func aged_buffer(numbers, backend):
	var buffer = make_buffer(numbers)
	buffer.history = 2
	var ager = make_kernel_from(AGER, backend, {data = buffer})
	ager.bind("data_previous", buffer, 1)
	ager.run()
	ager.run()
	return buffer


func check_ages(buffer, numbers, backend):
	for age in 3:
		var copy = make_buffer(numbers.size())
		var copier = make_kernel_from(COPIER, backend, {to = copy})
		copier.bind("from", buffer, age)
		copier.run()
		equal(Array(copy.get_data()), Array(numbers).map(func(n): return n + 2000 - age * 1000))


func test_each_age_keeps_its_own_values_through_a_sort_and_a_compaction(backend):
	for count in [700, 5000]:
		var numbers = ints(count, -300, 300)
		var sorted = numbers.duplicate()
		sorted.sort()
		var buffers = [aged_buffer(numbers, backend), aged_buffer(numbers, backend)]
		make_stage(ComputeSort, backend, {keys = buffers[0], values = buffers[1]}).run()
		for buffer in buffers:
			check_ages(buffer, sorted, backend)
		var flags = make_buffer(PackedInt32Array(range(count).map(func(i): return count - 9 - i)))
		var in_place := {input = buffers[0], flags = flags, output = buffers[0]}
		make_stage(ComputeCompact, backend, in_place).run()
		sorted.remove_at(count - 9)
		check_ages(buffers[0], sorted, backend)


func test_a_query_takes_the_first_of_equally_near_agents(backend):
	for count in COUNTS:
		var places = Array(ints(count, 0, 40))
		var agents = make_buffer(PackedVector2Array(places.map(func(x): return Vector2(x, 0))))
		var grid = make_stage(ComputeGrid, backend, {agents = agents})
		grid.run()
		var order = range(count)
		order.sort_custom(func(a, b): return [places[a], a] < [places[b], b])
		for most in [0, 1, 300, 1024, 1025]:
			var found = grid.query_nearest(Vector2.ZERO, most).wait()
			equal([found.total, Array(found.indices)], [count, order.slice(0, most)])


func test_a_large_dispatch_follows_each_change_of_its_count(backend):
	var marks = make_buffer(4000)
	make_counter(marks, 3000)
	var marker = make_kernel_from(MARKER, backend, {marks = marks})
	var halver = make_kernel_from(HALVER, backend, {counter = marks.counter})
	var counts := [3000, 3000, 1500, 9000]
	marker.run()
	marker.run()
	halver.dispatch(1)
	marker.run()
	marks.counter.write([9000])
	marker.run()
	if backend == ComputeServer.BACKEND_FRAME and ComputeServer.has_device():
		var rid: RID = marks.counter.get_rid()
		await marker.run().wait_async()
		var bytes := PackedInt32Array([7]).to_byte_array()
		RenderingServer.call_on_render_thread(
			RenderingServer.get_rendering_device().buffer_update.bind(rid, 0, 4, bytes)
		)
		await marker.run().wait_async()
		counts += [9000, 7]
	marks.counter = null
	var runs_of := func(i): return counts.filter(func(count): return i < count).size()
	equal(Array(marks.get_data()), range(4000).map(runs_of))
