extends RefCounted
## The benchmark's kernels as typed GDScript. Of [param count] results, each works out one in every
## [param stride].

const CELLS := Vector2i(20, 12)
const RADIUS := 64.0


## This one is quick enough to run whole, so it skips none.
static func map(count: int, _stride: int, source: PackedFloat32Array) -> PackedFloat32Array:
	var results := _floats(count)
	for i in count:
		results[i] = source[i] * 2.0 + 1.0
	return results


static func transcendental(
	count: int, stride: int, source: PackedFloat32Array
) -> PackedFloat32Array:
	var results := PackedFloat32Array()
	for i in range(0, count, stride):
		var x := source[i]
		var sum := 0.0
		for n in 32:
			var t := x + n * 0.1
			sum += sin(t) * exp(-t) + log(t + 1.0) * cos(t * 3.0) + sqrt(t)
		results.append(sum)
	return results


static func collatz(count: int, stride: int) -> PackedFloat32Array:
	var results := PackedFloat32Array()
	for i in range(0, count, stride):
		var n := i + 1
		var steps := 0
		while n != 1 and steps < 1000:
			if n & 1 == 0:
				n >>= 1
			else:
				n = (3 * n + 1) & 0xffffffff
			steps += 1
		results.append(steps)
	return results


static func noise(count: int, stride: int) -> PackedFloat32Array:
	var results := PackedFloat32Array()
	for i in range(0, count, stride):
		var point := Vector2(i & 1023, i >> 10) * 0.01
		var sum := 0.0
		var amplitude := 0.5
		for _octave in 5:
			var cell := Vector2i(point.floor())
			var f := point - point.floor()
			var w := f * f * f * (f * (f * 6.0 - Vector2(15, 15)) + Vector2(10, 10))
			var right := _slope(cell + Vector2i(1, 0), f - Vector2(1, 0))
			var below := _slope(cell + Vector2i(0, 1), f - Vector2(0, 1))
			var across := _slope(cell + Vector2i(1, 1), f - Vector2(1, 1))
			var top := lerpf(_slope(cell, f), right, w.x)
			sum += amplitude * lerpf(top, lerpf(below, across, w.x), w.y)
			point *= 2.0
			amplitude *= 0.5
		results.append(sum)
	return results


static func boids(
	count: int,
	stride: int,
	positions: PackedVector2Array,
	velocities: PackedVector2Array,
	starts: PackedInt32Array
) -> PackedVector2Array:
	var results := PackedVector2Array()
	for i in range(0, count, stride):
		var position := positions[i]
		var cell := Vector2i(position / RADIUS)
		var toward := Vector2.ZERO
		var heading := Vector2.ZERO
		var away := Vector2.ZERO
		var near := 0.0
		for y in range(maxi(cell.y - 1, 0), mini(cell.y + 2, CELLS.y)):
			var first := starts[y * CELLS.x + maxi(cell.x - 1, 0)]
			for n in range(first, starts[y * CELLS.x + mini(cell.x + 2, CELLS.x)]):
				var offset := positions[n] - position
				var squared := offset.length_squared()
				if squared < RADIUS * RADIUS:
					toward += offset
					heading += velocities[n]
					away -= offset / (squared + 1.0)
					near += 1.0
		results.append(velocities[i] + (toward * 0.01 + heading * 0.1) / near + away)
	return results


static func blur(count: int, stride: int, source: PackedColorArray) -> PackedColorArray:
	var results := PackedColorArray()
	for i in range(0, count, stride):
		var sum := Color(0, 0, 0, 0)
		for y in range(-2, 3):
			var row := clampi((i >> 10) + y, 0, 1023) * 1024
			for x in range(-2, 3):
				var weight := float((3 - absi(x)) * (3 - absi(y)))
				sum += source[row + clampi((i & 1023) + x, 0, 1023)] * weight
		results.append(sum / 81.0)
	return results


## Only the invocations that add are looped over, as anyone would write it.
static func reduction(count: int, stride: int, source: PackedFloat32Array) -> PackedFloat32Array:
	var results := PackedFloat32Array()
	var sums := _floats(256)
	for group in range(0, count, stride):
		for i in 256:
			sums[i] = source[group * 256 + i]
		var reach := 128
		while reach > 0:
			for i in reach:
				sums[i] += sums[i + reach]
			reach >>= 1
		results.append(sums[0])
	return results


static func _slope(cell: Vector2i, offset: Vector2) -> float:
	var h := (cell.x * 73856093 ^ cell.y * 19349663) & 0xffffffff
	h = (h ^ (h >> 15)) * 739982445 & 0xffffffff
	return (Vector2(h >> 24, (h >> 16) & 255) / 127.5 - Vector2.ONE).dot(offset)


static func _floats(count: int) -> PackedFloat32Array:
	var floats := PackedFloat32Array()
	floats.resize(count)
	return floats
