extends "core/race.gd"
## The library stages beside what a user would do without them. Each is timed until its job ends.


func _buffer(data = null):
	var buffer = _child(self, ComputeBuffer, {})
	if data:
		buffer.set_data(data)
	return buffer


func _keys(count):
	var numbers = PackedInt32Array()
	numbers.resize(count)
	for index in count:
		numbers[index] = _random.randi()
	return numbers


func bench_boids():
	var flocks = [_flock(BOIDS), _flock(BOIDS), _flock(BOIDS)]
	flocks[1].set_shader_parameter("in_cell_order", false)
	flocks[2].set_shader_parameter("all_pairs", true)
	var stages = [flocks[0], flocks[1], flocks[2].get_node("Steer"), flocks[0].get_node("Grid")]
	var times = _race(5, stages.map(func(stage): return [_runner(stage)]))
	var steered = flocks.map(func(f): return f.get_node("Moved").read_field("velocity").wait())
	near(steered[0], steered[2], 0.05)
	report("30,000 boids, grid build and step", median(times[0]), "ms")
	report("  the build alone", median(times[3]), "ms")
	report("30,000 boids, all pairs", median(times[2]), "ms")
	report_ratio("all pairs / grid", _ratio(times[2], times[0]), ">=", 8)
	report("all pairs / grid without grid_agent()", _ratio(times[2], times[1]), "x")


func bench_scaling():
	var counts = [10_000, 100_000, 1_000_000]
	var rivals = []
	var bytes = []
	for count in counts:
		var before = ComputeServer.get_stats().gpu_bytes
		var step = _runner(_flock(count))
		step.call()
		bytes.append(float(ComputeServer.get_stats().gpu_bytes - before))
		rivals.append([step, 1 if count == counts[-1] else 5])
	var times = _race(5, rivals)
	for n in counts.size():
		report("%d boids at the same density" % counts[n], median(times[n]), "ms")
		report("  memory for each", bytes[n] / counts[n], "bytes")
		if n > 0:
			report_ratio("  time / that of a tenth", _ratio(times[n], times[n - 1]), "<=", 12)
			report_ratio("  memory / that of a tenth", bytes[n] / bytes[n - 1], "<=", 10)


func bench_sort():
	var numbers = [_keys(1 << 20), _keys(10 << 20)]
	var sorts = []
	var rivals = []
	for n in 2:
		var unsorted = _buffer(numbers[n])
		var sort = _child(self, ComputeSort, {keys = _buffer(), backend = BACKEND})
		var visit = {input = sort.keys, output = _buffer(), backend = BACKEND}
		var bring_to_device = _runner(_child(self, ComputeReduce, visit))
		var reset = func():
			sort.keys.copy_from(unsorted)
			bring_to_device.call()
		sorts.append(sort)
		rivals.append([_runner(sort), 1 if n else 5, reset])
	var round_trip = func():
		sorts[0].keys.set_data(numbers[0])
		sorts[0].run()
		sorts[0].keys.get_data()
	var times = _race(7, rivals + [[func(): numbers[0].duplicate().sort()], [round_trip]])
	report("sorting 2^20 keys that are on the device", median(times[0]), "ms")
	report_ratio("  PackedInt32Array.sort / ComputeSort", _ratio(times[2], times[0]), ">=", 1)
	report_ratio("  the same with upload and read-back", _ratio(times[2], times[3]), ">=", 1)
	report("sorting ten times as many", median(times[1]), "ms")
	report_ratio("  time / that of a tenth", _ratio(times[1], times[0]), "<=", 12)
	for n in 2:
		numbers[n].sort()
		check(sorts[n].keys.get_data() == numbers[n])


## The stages on the CPU backend, beside the device.
func bench_on_the_cpu():
	var numbers = _keys(1 << 20)
	var flags = PackedInt32Array()
	var positions = PackedVector2Array()
	for number in numbers:
		flags.append(number & 1)
		positions.append(Vector2(_random.randf(), _random.randf()) * WORLD * 6.0)
	var bounds = AABB(Vector3.ZERO, Vector3(WORLD.x, WORLD.y, 0) * 6.0)
	var stages = [
		["reduce", ComputeReduce, {input = numbers, output = []}],
		["scan", ComputeScan, {input = numbers, output = []}],
		["compact", ComputeCompact, {input = numbers, flags = flags, output = []}],
		["sort", ComputeSort, {keys = numbers}],
		["sort with values", ComputeSort, {keys = numbers, values = positions}],
		["grid", ComputeGrid, {agents = positions}, {radius = RADIUS, bounds = bounds}],
	]
	for entry in stages:
		var rivals = []
		for backend in [CPU, BACKEND]:
			var stage = _child(self, entry[1], entry[3] if entry.size() > 3 else {})
			stage.backend = backend
			for property in entry[2]:
				stage.set(property, _buffer(entry[2][property]))
			var reset = func():
				if stage is ComputeSort:
					stage.keys.set_data(numbers)
			rivals.append([_runner(stage), 1, reset])
		var times = _race(7, rivals)
		report("%s, 2^20 elements" % entry[0], median(times[0]), "ms")
		report("  speed over the device's", _ratio(times[1], times[0]), "x")
