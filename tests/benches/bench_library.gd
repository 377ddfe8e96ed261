extends Benchmark
## The library stages beside what a user would do without them. Each is timed until its job ends.

const FLOCK := preload("res://shaders/library/flock.glsl")
const BACKEND := ComputeServer.BACKEND_BACKGROUND
const WORLD := Vector2(1280, 720)
const BOIDS := 30_000
const RADIUS := 64.0

var _random := RandomNumberGenerator.new()


## The median milliseconds of `work`, after one run to warm up. `reset` is not timed.
func _time(work, repeats = 5, reset = func(): pass):
	var times = []
	for _repeat in repeats + 1:
		reset.call()
		var start = Time.get_ticks_usec()
		work.call()
		times.append((Time.get_ticks_usec() - start) / 1000.0)
	return median(times.slice(1))


func _child(parent, type, properties):
	var node = type.new()
	for property in properties:
		node.set(property, properties[property])
	parent.add_child(node)
	return node


func _flock(count):
	var world = WORLD * sqrt(count / float(BOIDS))
	var pipeline = _child(self, ComputePipeline, {backend = BACKEND})
	var boids = _child(pipeline, ComputeBuffer, {name = "Boids"})
	_child(pipeline, ComputeBuffer, {name = "Moved", count = count})
	var bounds = AABB(Vector3.ZERO, Vector3(world.x, world.y, 0))
	var grid = {name = "Grid", agents = boids, position_field = "position", radius = RADIUS}
	_child(pipeline, ComputeGrid, grid.merged({bounds = bounds, wrap = true}))
	_child(pipeline, ComputeKernel, {name = "Steer", shader = FLOCK})
	pipeline.set_shader_parameter("world", world)
	pipeline.set_shader_parameter("radius", RADIUS)
	var positions = PackedVector2Array()
	var velocities = PackedVector2Array()
	_random.seed = 1
	for _boid in count:
		positions.append(Vector2(_random.randf(), _random.randf()) * world)
		velocities.append(Vector2.from_angle(_random.randf() * TAU) * 100.0)
	boids.write_field("position", positions)
	boids.write_field("velocity", velocities)
	return pipeline


func bench_boids():
	var flock = _flock(BOIDS)
	var step = func(): flock.run().wait()
	var by_grid = _time(step, 9)
	var steered = flock.get_node("Moved").read_field("velocity").wait()
	report("30,000 boids, grid build and step", by_grid, "ms")
	report("  the build alone", _time(func(): flock.get_node("Grid").run().wait()), "ms")
	flock.set_shader_parameter("in_cell_order", false)
	var unordered = _time(step)
	flock.set_shader_parameter("all_pairs", true)
	var by_pairs = _time(func(): flock.get_node("Steer").run().wait(), 3)
	near(flock.get_node("Moved").read_field("velocity").wait(), steered, 0.05)
	report("30,000 boids, all pairs", by_pairs, "ms")
	report_ratio("all pairs / grid", by_pairs / by_grid, ">=", 8)
	report("all pairs / grid without grid_agent()", by_pairs / unordered, "x")


func bench_scaling():
	var last = []
	for count in [10_000, 100_000, 1_000_000]:
		var before = ComputeServer.get_stats().gpu_bytes
		var flock = _flock(count)
		var time = _time(func(): flock.run().wait(), 3 if count > 100_000 else 9)
		var bytes = float(ComputeServer.get_stats().gpu_bytes - before)
		report("%d boids at the same density" % count, time, "ms")
		report("  memory for each", bytes / count, "bytes")
		if last:
			report_ratio("  time / that of a tenth", time / last[0], "<=", 12)
			report_ratio("  memory / that of a tenth", bytes / last[1], "<=", 10)
		last = [time, bytes]


func bench_noise():
	var types = {
		"Perlin": FastNoiseLite.TYPE_PERLIN,
		"simplex": FastNoiseLite.TYPE_SIMPLEX,
		"smooth simplex": FastNoiseLite.TYPE_SIMPLEX_SMOOTH,
		"cellular": FastNoiseLite.TYPE_CELLULAR,
	}
	for type in types:
		var noise = FastNoiseLite.new()
		noise.noise_type = types[type]
		var generate = func(): return ComputeNoise.generate(noise, Vector2i(2048, 2048)).wait()
		near(generate.call()[-1], noise.get_noise_2d(2047, 2047), 1e-3)
		var ours = _time(generate)
		var engine = _time(func(): noise.get_image(2048, 2048), 1)
		report("%s, 2048 x 2048, five octaves, read back" % type, ours, "ms")
		report_ratio("  get_image / generate", engine / ours, ">=", 4)


func bench_sort():
	var times = []
	for count in [1 << 20, 10 << 20]:
		var numbers = PackedInt32Array()
		numbers.resize(count)
		for index in count:
			numbers[index] = _random.randi()
		var unsorted = _child(self, ComputeBuffer, {})
		unsorted.set_data(numbers)
		var keys = _child(self, ComputeBuffer, {})
		var sort = _child(self, ComputeSort, {keys = keys, backend = BACKEND})
		var total = _child(self, ComputeBuffer, {})
		var visit = _child(self, ComputeReduce, {input = keys, output = total, backend = BACKEND})
		var upload = func():
			keys.copy_from(unsorted)
			visit.run().wait()
		times.append(_time(func(): sort.run().wait(), 7 if times.is_empty() else 3, upload))
		report("sorting %d keys that are on the device" % count, times[-1], "ms")
		if times.size() == 1:
			var engine = _time(func(): numbers.duplicate().sort(), 3)
			report_ratio("  PackedInt32Array.sort / ComputeSort", engine / times[0], ">=", 1)
			var round_trip = func():
				keys.set_data(numbers)
				sort.run()
				keys.get_data()
			report_ratio(
				"  the same with upload and read-back", engine / _time(round_trip), ">=", 1
			)
		numbers.sort()
		check(keys.get_data() == numbers)
	report_ratio("  time / that of a tenth", times[1] / times[0], "<=", 12)
