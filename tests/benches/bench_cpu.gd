extends "core/race.gd"
## The CPU backend against the device and against GDScript, on the kernels in [code]cpu/[/code].
## With a software device such as lavapipe, all three run on the same cores.

const Scripted := preload("cpu/scripted.gd")
const ROUNDS := 15
const SIDE := 1024
const FLOCK_SIZE := 30016
const ARITHMETIC_BOUND := ["transcendental", "collatz", "noise"]


func bench_kernels():
	var source := PackedFloat32Array()
	for i in SIDE * SIDE * 4:
		source.append(i * 7919 % 1000 / 1000.0)
	var large := source.size()
	var image := Image.create_from_data(
		SIDE, SIDE, false, Image.FORMAT_RGBAF, source.to_byte_array()
	)
	var colors := source.to_byte_array().to_color_array()
	var flock := _sorted_flock()
	var speeds := [
		_measure("map", {source = source, results = large}, large, Scripted.map.bind(source), 1),
		_measure(
			"transcendental",
			{source = source, results = 1 << 18},
			1 << 18,
			Scripted.transcendental.bind(source),
			127
		),
		_measure("collatz", {results = 1 << 19}, 1 << 19, Scripted.collatz, 127),
		_measure("noise", {results = SIDE * SIDE}, Vector2i(SIDE, SIDE), Scripted.noise, 509),
		_measure(
			"boids",
			{boids = flock.boids, starts = flock.starts, results = FLOCK_SIZE},
			FLOCK_SIZE,
			Scripted.boids.bind(flock.positions, flock.velocities, flock.starts),
			127
		),
		_measure(
			"blur",
			{source = image, results = image},
			Vector2i(SIDE, SIDE),
			Scripted.blur.bind(colors),
			251
		),
		_measure(
			"reduction",
			{source = source, results = large >> 8},
			large,
			Scripted.reduction.bind(source),
			31
		),
	]
	var logarithms: float = speeds.reduce(func(sum, speed): return sum + log(speed), 0.0)
	report_ratio(
		"geometric mean: speed over the device's", exp(logarithms / speeds.size()), ">=", 1.0
	)


func bench_small_dispatch():
	var kernel := _kernel("map", CPU, {source = 64, results = 64})
	var times := []
	for _round in ROUNDS:
		var start := Time.get_ticks_usec()
		for _n in 999:
			kernel.dispatch()
		kernel.dispatch().wait()
		times.append((Time.get_ticks_usec() - start) / 1000.0)
	report("one dispatch of 64 invocations, from the call to its end", median(times), "us")


## Reports one kernel, and gives the CPU's speed over the device's. GDScript works out one
## result in every [param stride], and its time is scaled up.
func _measure(title: String, data: Dictionary, size, scripted: Callable, stride: int) -> float:
	var device := _kernel(title, BACKEND, data)
	var cpu := _kernel(title, CPU, data)
	var times := {device = [], cpu = [], one = [], two = [], script = []}
	_dispatch_time(device, size, 0)
	_dispatch_time(cpu, size, 0)
	var expected = _results(device)
	var by_script
	for _round in ROUNDS:
		times.device.append(_dispatch_time(device, size, 0))
		times.cpu.append(_dispatch_time(cpu, size, 0))
		if title in ARITHMETIC_BOUND:
			times.one.append(_dispatch_time(cpu, size, 1))
			times.two.append(_dispatch_time(cpu, size, 2))
		var start := Time.get_ticks_usec()
		by_script = scripted.call(expected.size(), stride)
		times.script.append((Time.get_ticks_usec() - start) / 1000.0 * stride)
	ComputeServer.cpu_threads = 0
	var actual = _results(cpu)
	for n in range(0, by_script.size(), 1 + (by_script.size() >> 12)):
		var both := [actual[n * stride], by_script[n]]
		if not near(both, [expected[n * stride], expected[n * stride]], 0.01, title):
			break

	report(title + ": CPU", median(times.cpu), "ms")
	report(title + ": device", median(times.device), "ms")
	var speed = _ratio(times.device, times.cpu)
	report_ratio(title + ": speed over the device's", speed, ">=", 1.0)
	report_ratio(title + ": speed over GDScript's", _ratio(times.script, times.cpu), ">=", 50)
	if title in ARITHMETIC_BOUND:
		report_ratio(title + ": 2 threads over 1", _ratio(times.one, times.two), ">=", 1.7)
	return speed


## In milliseconds.
func _dispatch_time(kernel: ComputeKernel, size, threads: int) -> float:
	ComputeServer.cpu_threads = threads
	var start := Time.get_ticks_usec()
	check(kernel.dispatch(size).wait())
	return (Time.get_ticks_usec() - start) / 1000.0


## Each kernel has resources of its own, so that nothing moves between backends while it is timed.
func _kernel(title: String, backend: int, data: Dictionary) -> ComputeKernel:
	var kernel: ComputeKernel = add(ComputeKernel.new())
	kernel.shader = load("res://benches/cpu/%s.glsl" % title)
	kernel.backend = backend
	for port in data:
		var resource = ComputeTexture.new() if data[port] is Image else ComputeBuffer.new()
		resource.name = port
		kernel.add_child(resource)
		kernel.bind(port, resource)
		if data[port] is int:
			resource.count = data[port]
		else:
			resource.write(data[port])
	return kernel


func _results(kernel: ComputeKernel):
	var results = kernel.get_node("results").read().wait()
	return results.get_data().to_color_array() if results is Image else results


## Boids in the order of their cells, and where each cell starts.
func _sorted_flock() -> Dictionary:
	var random := RandomNumberGenerator.new()
	random.seed = 1
	var cells := range(Scripted.CELLS.x * Scripted.CELLS.y).map(func(_n): return [])
	for _n in FLOCK_SIZE:
		var at := Vector2(random.randf_range(0, 19.99), random.randf_range(0, 11.99))
		var boid := {position = at * Scripted.RADIUS, velocity = Vector2.from_angle(random.randf())}
		cells[int(at.y) * Scripted.CELLS.x + int(at.x)].append(boid)
	var boids := []
	var starts := PackedInt32Array([0])
	for cell in cells:
		boids.append_array(cell)
		starts.append(boids.size())
	var positions := PackedVector2Array(boids.map(func(boid): return boid.position))
	var velocities := PackedVector2Array(boids.map(func(boid): return boid.velocity))
	return {boids = boids, starts = starts, positions = positions, velocities = velocities}
