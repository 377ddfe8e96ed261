extends Benchmark
## What the benchmarks of the library stages share: racing rivals, and a flock to race with.

const FLOCK := preload("res://shaders/library/flock.glsl")
const BACKEND := ComputeServer.BACKEND_BACKGROUND
const CPU := ComputeServer.BACKEND_CPU
const WORLD := Vector2(1280, 720)
const BOIDS := 30_000
const RADIUS := 64.0

var _random := RandomNumberGenerator.new()


## Milliseconds for one call of `work`, as the mean of `calls`. `reset` is not timed.
func _time(work, calls = 1, reset = func(): pass):
	var total = 0
	for _call in calls:
		reset.call()
		var start = Time.get_ticks_usec()
		work.call()
		total += Time.get_ticks_usec() - start
	return total / 1000.0 / calls


## Times each of `rivals`, a list of arguments for `_time`, once a round, after a call to warm up.
## They take turns because the machine's speed drifts.
func _race(rounds, rivals):
	var times = rivals.map(func(_rival): return [])
	for rival in rivals:
		_time.callv([rival[0], 1] + rival.slice(2))
	for _round in rounds:
		for index in rivals.size():
			times[index].append(_time.callv(rivals[index]))
	return times


## The median of the rounds' own ratios.
func _ratio(numerators, denominators):
	return median(range(numerators.size()).map(func(n): return numerators[n] / denominators[n]))


func _runner(stage):
	return func(): stage.run().wait()


func _child(parent, type, properties):
	var node = type.new()
	for property in properties:
		node.set(property, properties[property])
	parent.add_child(node)
	return node


func _flock(count, world = WORLD * sqrt(count / float(BOIDS)), backend = BACKEND):
	var pipeline = _child(self, ComputePipeline, {backend = backend})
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
