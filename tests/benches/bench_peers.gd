extends "core/race.gd"
## Noise, crowds and Dictionaries, each beside the quickest other way to the same result.

const NOISE_TYPES := {
	"Perlin": FastNoiseLite.TYPE_PERLIN,
	"simplex": FastNoiseLite.TYPE_SIMPLEX,
	"cellular": FastNoiseLite.TYPE_CELLULAR,
}
const STRUCTS := 100_000


func bench_noise():
	var logarithms = 0.0
	for type in NOISE_TYPES:
		var noise = FastNoiseLite.new()
		noise.noise_type = NOISE_TYPES[type]
		for size in [Vector2i(2048, 2048), Vector3i(128, 128, 128)]:
			var generate = func(backend, threads):
				ComputeServer.cpu_threads = threads
				return ComputeNoise.generate(noise, size, Vector3.ZERO, 1, backend).wait()
			var is_flat = size is Vector2i
			var engine = (
				noise.get_image.bind(2048, 2048)
				if is_flat
				else noise.get_image_3d.bind(128, 128, 128)
			)
			var last = (
				noise.get_noise_2d(2047, 2047) if is_flat else noise.get_noise_3d(127, 127, 127)
			)
			near([generate.call(BACKEND, 0)[-1], generate.call(CPU, 1)[-1]], [last, last], 1e-3)
			var rivals = [
				engine, generate.bind(CPU, 1), generate.bind(CPU, 0), generate.bind(BACKEND, 0)
			]
			var times = _race(5, rivals.map(func(rival): return [rival]))
			report("%s, %s, five octaves: the engine" % [type, size], median(times[0]), "ms")
			for n in 3:
				var title = ["CPU, one thread", "CPU", "device"][n]
				report("  " + title, median(times[n + 1]), "ms")
				report("    speed over the engine's", _ratio(times[0], times[n + 1]), "x")
			logarithms += log(_ratio(times[0], times[1]))
	report_ratio("geometric mean on one thread, over the engine", exp(logarithms / 6), ">=", 5.3)


func bench_taichi():
	var pythons = Array(OS.get_cmdline_user_args()).filter(
		func(a): return a.begins_with("--taichi=")
	)
	if pythons.is_empty():
		skip("`cargo xtask bench taichi` installs its rival")
		return
	for crowd in [[30_016, 396], [100_000, 13]]:
		var area = crowd[0] * PI * RADIUS * RADIUS / crowd[1]
		var world = WORLD * sqrt(area / (WORLD.x * WORLD.y))
		var flocks = [_flock(crowd[0], world, CPU), _flock(crowd[0], world)]
		for flock in flocks:
			flock.get_node("Grid").wrap = false
		var path = ProjectSettings.globalize_path("user://flock.bin")
		var file = FileAccess.open(path, FileAccess.WRITE)
		file.store_buffer(flocks[0].get_node("Boids").read_bytes().wait())
		file.close()
		var script = ProjectSettings.globalize_path("res://benches/peers/flock.py")
		var arguments = [script, path, world.x, world.y, RADIUS, OS.get_processor_count()].map(str)
		var rival = OS.execute_with_pipe(pythons[0].get_slice("=", 1), arguments)
		var own_times = []
		var step = func(): own_times.append(_ask(rival, "step"))
		var times = _race(21, [[_runner(flocks[0])], [_runner(flocks[1])], [step]])
		own_times.pop_front()
		_ask(rival, "save")
		OS.kill(rival.pid)
		var theirs = FileAccess.get_file_as_bytes(path).to_vector4_array()
		var ours = flocks[0].get_node("Moved").read_field("velocity").wait()
		var agreeing = range(crowd[0]).filter(
			func(n): return ours[n].distance_to(Vector2(theirs[n].z, theirs[n].w)) < 0.05
		)
		# A neighbour at the very radius may count for one and not for the other.
		check(agreeing.size() > crowd[0] * 0.999, "the two flocks differ")
		report("%d agents with %d neighbours: Taichi" % crowd, median(own_times), "ms")
		report("  device", median(times[1]), "ms")
		report("  CPU", median(times[0]), "ms")
		report_ratio("    speed over Taichi's", _ratio(own_times, times[0]), ">=", 1.0)


## Sends a line to the rival, and gives the milliseconds that it answers with.
func _ask(rival, line):
	rival.stdio.store_line(line)
	while OS.is_process_running(rival.pid):
		var answer = rival.stdio.get_line()
		if answer.begins_with("ms "):
			return answer.get_slice(" ", 1).to_float()
	return NAN


func bench_dictionaries():
	var buffer = _flock(STRUCTS, WORLD, CPU).get_node("Boids")
	var structs = buffer.get_data()
	var bytes = buffer.read_bytes().wait()
	check(_encoded(structs) == bytes and _decoded(bytes) == structs)
	var times = _race(
		9,
		[
			[buffer.set_data.bind(structs)],
			# Its own copy, or it would find them in the cache.
			[_encoded.bind(buffer.get_data())],
			[buffer.get_data],
			[_decoded.bind(bytes)]
		]
	)
	for n in [0, 2]:
		report(("reading" if n else "writing") + " 100,000 Dictionaries", median(times[n]), "ms")
		report_ratio("  speed over typed GDScript's", _ratio(times[n + 1], times[n]), ">=", 1)


func _encoded(structs: Array) -> PackedByteArray:
	var bytes := PackedByteArray()
	bytes.resize(structs.size() * 16)
	var at := 0
	for boid: Dictionary in structs:
		var position: Vector2 = boid["position"]
		var velocity: Vector2 = boid["velocity"]
		bytes.encode_float(at, position.x)
		bytes.encode_float(at + 4, position.y)
		bytes.encode_float(at + 8, velocity.x)
		bytes.encode_float(at + 12, velocity.y)
		at += 16
	return bytes


func _decoded(bytes: PackedByteArray) -> Array:
	var structs := []
	structs.resize(bytes.size() >> 4)
	for n in structs.size():
		var at := n << 4
		structs[n] = {
			"position": Vector2(bytes.decode_float(at), bytes.decode_float(at + 4)),
			"velocity": Vector2(bytes.decode_float(at + 8), bytes.decode_float(at + 12)),
		}
	return structs
