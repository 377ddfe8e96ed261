extends LibraryCase
## Periodic noise repeats, is smooth where it does, and is otherwise like the plain noise.

## Neither a power of two nor a whole number of cells.
const PERIOD := Vector3(1000, 700, 900)
const FREQUENCY := 0.0237
const SAMPLES := 4096
const SOURCE := """#version 450
#include "res://addons/compute_nodes/include/noise.glslinc"
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Places { vec4 places[]; };
layout(binding = 1) writeonly buffer Values { float values[]; };
layout(binding = 2) uniform Layer { Noise noise; vec3 period; };
void main() {
	uint i = gl_GlobalInvocationID.x;
	Noise tiled = noise;
	tiled.period = period;
	values[i] = noise_%dd(tiled, vec%d(places[i]));
}"""

var _files := {}


func timeout_seconds():
	return 300.0


func make_noise(properties):
	var noise = FastNoiseLite.new()
	var plain = {frequency = FREQUENCY, fractal_octaves = 3, fractal_lacunarity = 1.87}
	var warp = {domain_warp_fractal_octaves = 2, domain_warp_fractal_lacunarity = 1.7}
	var all = properties.merged(plain).merged(warp).merged({domain_warp_frequency = 0.021})
	for property in all:
		noise.set(property, all[property])
	return noise


func sample(noise, places, period, axes, backend):
	if axes not in _files:
		_files[axes] = ComputeServer.compile(SOURCE % [axes, axes])
	var padded = PackedVector4Array(places.map(func(at): return Vector4(at.x, at.y, at.z, 0)))
	var inputs = {places = padded, values = places.size(), noise = noise, period = period}
	return Array(ComputeServer.run(_files[axes], inputs, places.size(), backend).wait().values)


## Multiples of a quarter, to which a period can be added exactly.
func scattered(count, within):
	var place = func(_i): return Vector3(random.randf(), random.randf(), random.randf()) * within
	return range(count).map(place).map(func(at): return at.snappedf(0.25))


func moved(places, way):
	return places.map(func(at): return at + way)


func mean(values):
	return values.reduce(func(sum, value): return sum + value, 0.0) / values.size()


func gaps(these, those):
	return range(these.size()).map(func(i): return absf(these[i] - those[i]))


func check_repeats(noise, period, axes, backend, title):
	var places = scattered(64, period.max(Vector3.ONE * 100))
	var first = sample(noise, places, period, axes, backend)
	for axis in axes:
		var way = Vector3.ZERO
		way[axis] = period[axis] * [1, -3, 2][axis] if period[axis] else 300.0
		var again = sample(noise, moved(places, way), period, axes, backend)
		equal(first == again, period[axis] != 0, "%s repeats on axis %d" % [title, axis])


## Lines of three samples across each plane where the period ends, or where positions are brought
## back into it, bend no more than such lines anywhere else do.
func check_smooth(noise, period, axes, backend, title):
	for axis in range(axes).filter(func(axis): return period[axis] != 0):
		var step = Vector3.ZERO
		step[axis] = 0.0625
		var bends = []
		for plane in [null, 0.0, 0.5]:
			var places = scattered(256, period)
			for index in places.size() if plane != null else 0:
				places[index][axis] = period[axis] * plane
			var lines = moved(places, -step) + places + moved(places, step)
			var got = sample(noise, lines, period, axes, backend)
			if plane == 0.5 and not noise.domain_warp_enabled:
				var shifted = noise.duplicate()
				shifted.offset += step * 160
				var elsewhere = sample(shifted, moved(lines, -step * 160), period, axes, backend)
				near(got, elsewhere, 3e-3, title + " is the same with that plane elsewhere")
			var bend = range(256).map(
				func(i): return absf(got[i] - 2 * got[i + 256] + got[i + 512])
			)
			bend.sort()
			# Ridges and cells have creases of their own, and the engine's 3D simplex has small steps.
			bends.append(bend[192])
		check(bends.max() <= 5 * bends[0] + 1e-4, "%s bends by %s on %d" % [title, bends, axis])


## The mean change over a distance, for several distances, stands for the spectrum.
func check_like_plain(noise, axes, backend, title):
	var places = scattered(SAMPLES, PERIOD)
	var ways = [Vector3(2, 0, 0), Vector3(0, 5, 0), Vector3(7, -7, 7), Vector3(-30, 20, 25)]
	var all = ways.reduce(func(sum, way): return sum + moved(places, way), places)
	var measures = []
	for period in [Vector3.ZERO, PERIOD]:
		var got = sample(noise, all, period, axes, backend)
		var here = got.slice(0, SAMPLES)
		var change = func(n): return mean(gaps(here, got.slice(n * SAMPLES, (n + 1) * SAMPLES)))
		var changes = [1, 2, 3, 4].map(change)
		got.sort()
		measures.append([changes, [0.01, 0.5, 0.99].map(func(at): return got[at * got.size()])])
	near(measures[1][1], measures[0][1], 0.09, title + " has the range")
	var ratios = range(4).map(func(n): return measures[1][0][n] / measures[0][0][n])
	near(ratios, [1, 1, 1, 1], 0.15, title + " has the spectrum")


func check_all(properties, backend):
	var noise = make_noise(properties)
	for axes in [2, 3]:
		var title = "%s in %dD" % [properties, axes]
		check_like_plain(noise, axes, backend, title)
		# In the second a simplex lattice stands upright, and in the third one axis goes on for ever.
		for period in [PERIOD, Vector3(72, 55, 170), Vector3(300, 0, 1)]:
			check_repeats(noise, period, axes, backend, "%s by %s" % [title, period])
			if period.z > 1:
				check_smooth(noise, period, axes, backend, "%s by %s" % [title, period])


## Lavapipe takes a second to compile each form, so a device gets every third.
func some(cases, backend):
	var is_cpu = backend == ComputeServer.BACKEND_CPU or not ComputeServer.has_device()
	var is_taken = func(index): return is_cpu or index % 3 == backend
	return range(cases.size()).filter(is_taken).map(func(index): return cases[index])


func test_every_type(backend):
	for type in some(range(6), backend):
		check_all({noise_type = type, fractal_type = FastNoiseLite.FRACTAL_NONE}, backend)


func test_every_fractal_of_every_type(backend):
	if backend != ComputeServer.BACKEND_CPU:
		check_all({fractal_type = 1 + backend % 3}, backend)
		return
	for type in 6:
		for fractal in [1, 2, 3]:
			var shape = {fractal_weighted_strength = 0.3, offset = Vector3(-1300.5, 77, 12)}
			check_all(shape.merged({noise_type = type, fractal_type = fractal}), backend)


func test_every_warp(backend):
	for case in some(range(9), backend):
		var warp = {domain_warp_type = case / 3, domain_warp_fractal_type = (case + case / 3) % 3}
		check_all(warp.merged({domain_warp_enabled = true, noise_type = case % 6}), backend)


## A seam between cells would lie wherever the lattice wraps, so this walks through a whole period.
func test_a_small_period_has_no_step_anywhere(backend):
	for type in some(range(6), backend):
		var noise = make_noise({noise_type = type, fractal_type = FastNoiseLite.FRACTAL_NONE})
		for axes in [2, 3]:
			for cells in [0.3, 1.0, 2.0, 3.0, 4.3, 6.4, 11.2]:
				var period = Vector3.ONE * cells / FREQUENCY
				var way = Vector3(1, 0.77, -0.6) * 0.25
				var places = range(period.x * 8).map(func(i): return way * i)
				var got = sample(noise, places, period, axes, backend)
				var most = gaps(got.slice(1), got).max()
				check(got.max() - got.min() > 0.01, "%d is flat in %s cells" % [type, cells])
				var limit = 0.08 / minf(cells, 1.0)
				check(most < limit, "%d in %dD, %s cells: %s" % [type, axes, cells, most])


func test_a_period_that_fits_keeps_the_engines_values(backend):
	for type in some([2, 3, 4, 5], backend):
		var noise = make_noise({noise_type = type, frequency = 1 / 32.0, fractal_lacunarity = 2})
		var places = moved(scattered(64, Vector3.ONE * 100), Vector3.ONE * 70)
		var got = sample(noise, places, Vector3.ONE * 256, 3, backend)
		near(got, places.map(noise.get_noise_3dv), 1e-4, str(type))


func test_the_stage(backend):
	var noise = make_noise({noise_type = FastNoiseLite.TYPE_PERLIN})
	var output = make_buffer()
	var settings = {noise = noise, output = output, step = 10.0, period = Vector3(40, 50, 0)}
	var stage = make_stage(ComputeNoise, backend, settings)
	for size in [Vector2i(8, 10), Vector3i(8, 10, 1)]:
		stage.size = size
		stage.run()
		var values = Array(output.get_data())
		equal(values.slice(0, 40), values.slice(40))
		equal(values.slice(8, 12), values.slice(12, 16))
		var places = range(80).map(func(i): return Vector3(i % 8, i / 8, 0) * 10)
		near(values, sample(noise, places, stage.period, 2 if size is Vector2i else 3, backend))
	var job = ComputeNoise.generate(noise, stage.size, Vector3.ZERO, 10, backend, stage.period)
	equal(job.wait(), output.get_data())
	for period in [Vector3(-1, 0, 0), Vector3(0, NAN, 0)]:
		expect_error("period must be finite and not negative")
		stage.period = period
	equal(stage.period, Vector3(40, 50, 0))
