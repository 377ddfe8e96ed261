extends LibraryCase
## Queries and searches of any radius, against a plain loop.

const SIDE := 40.0
const COUNT_WITHIN := """#version 450
#include "res://addons/compute_nodes/include/grid.glslinc"
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Centers { vec4 centers[]; };
layout(binding = 1) writeonly buffer Sums { int sums[]; };
void main() {
	vec4 center = centers[gl_GlobalInvocationID.x];
	int sum = 0;
	GRID_FOR_NEIGHBORS_WITHIN(center.xyz, center.w, n) { sum += int(n.index) + 1000000; }
	sums[gl_GlobalInvocationID.x] = sum;
}"""

var places := []
var is_3d: bool
var grid: ComputeGrid


func random_place():
	return Vector3(random.randf(), random.randf(), random.randf() * int(is_3d)) * SIDE


func given(place):
	return place if is_3d else Vector2(place.x, place.y)


## 300 live agents, with dead ones after them, where the backend has left them.
func prepare(backend, three_sides, wraps):
	is_3d = three_sides
	places = range(320).map(func(_index): return random_place())
	var agents = make_buffer(places.map(given))
	make_counter(agents, 300)
	places.resize(300)
	var bounds = AABB(Vector3.ZERO, Vector3(SIDE, SIDE, SIDE * int(is_3d)))
	var properties = {agents = agents, radius = 3.0, bounds = bounds, wrap = wraps}
	grid = make_stage(ComputeGrid, backend, properties)
	grid.run()


func images(place):
	var all = []
	var turns = range(-2, 3) if grid.wrap else [0]
	for z in turns if is_3d else [0]:
		for y in turns:
			for x in turns:
				all.append(place + Vector3(x, y, z) * SIDE)
	return all


func distance(place, point):
	var offset = (place - point).abs()
	return (offset.min(Vector3.ONE * SIDE - offset) if grid.wrap else offset).length()


func along_ray(place, from, to, radius):
	var first = INF
	for image in images(place):
		var nearest = Geometry3D.get_closest_point_to_segment(image, from, to)
		if nearest.distance_to(image) < radius:
			first = minf(first, nearest.distance_to(from))
	return first


## Compares with the agents for which [param measure] is less than [param limit].
func compare(job, most, limit, measure):
	var distances = places.map(measure)
	var matches = distances.filter(func(far): return far < limit)
	matches.sort()
	var found = await job.wait_async()
	var indices = Array(found.indices)
	equal(found.total, matches.size())
	near(found.distances, matches.slice(0, most), 1e-3)
	near(indices.map(func(index): return distances[index]), found.distances, 1e-3)
	near(found.agents, indices.map(func(index): return given(places[index])), 0)


func test_queries_find_what_a_plain_loop_finds(backend):
	for case in [[false, false], [false, true], [true, false], [true, true]]:
		prepare(backend, case[0], case[1])
		for most in [1, 7, 1000]:
			var from = random_place()
			var to = from + (random_place() - from) * 1.5
			var radius = random.randf_range(1.0, 12.0)
			var to_point = distance.bind(from)
			await compare(grid.query_radius(given(from), radius, most), most, radius, to_point)
			await compare(grid.query_nearest(given(from), most), most, INF, to_point)
			var ray = grid.query_ray(given(from), given(to), radius / 4, most)
			await compare(ray, most, INF, along_ray.bind(from, to, radius / 4))


func test_a_query_sees_the_agents_as_they_are_at_the_call(backend):
	prepare(backend, false, false)
	grid.agents.write([Vector2(-50, 0), Vector2(NAN, 0)], 5)
	var job = grid.query_nearest(Vector2(-60, 0))
	grid.agents.write([Vector2.ZERO], 5)
	var found = await job.wait_async()
	equal([found.indices, found.total], [PackedInt32Array([5]), 299])
	grid.agents.counter.write([0])
	found = await grid.query_radius(Vector2.ZERO, 1e30).wait_async()
	equal([found.indices.size(), found.agents, found.total], [0, PackedVector2Array(), 0])


func test_bad_arguments_are_refused():
	prepare(0, false, true)
	var calls = {
		"center": grid.query_radius.bind("here", 1.0),
		"radius": grid.query_radius.bind(Vector2.ZERO, -1.0),
		"point": grid.query_nearest.bind(Vector2.INF),
		"count": grid.query_nearest.bind(Vector2.ZERO, -1),
		"16 times": grid.query_ray.bind(Vector2.ZERO, Vector2(SIDE * 17, 0), 1.0),
	}
	for cause in calls:
		expect_error("Stage", cause)
		refused(calls[cause].call(), ERR_INVALID_PARAMETER)


func test_a_shader_searches_within_any_radius(backend):
	var counter = ComputeServer.compile(COUNT_WITHIN)
	for case in [[false, false], [false, true], [true, false], [true, true]]:
		prepare(backend, case[0], case[1])
		var centers = PackedVector4Array()
		var expected = PackedInt32Array()
		for radius in [-1.0, 0.0, 0.7, 3.0, 8.5, 25.0, 1e30]:
			var center = random_place()
			centers.append(Vector4(center.x, center.y, center.z, radius))
			var inside = range(300).filter(func(i): return distance(places[i], center) < radius)
			expected.append(inside.reduce(func(sum, index): return sum + index + 1_000_000, 0))
		var kernel = make_stage(ComputeKernel, backend, {shader = counter})
		var sums = make_buffer(centers.size())
		kernel.bind("centers", make_buffer(centers))
		kernel.bind("sums", sums)
		kernel.dispatch()
		equal(sums.get_data(), expected)
