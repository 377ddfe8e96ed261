extends LibraryCase
## Wiring that is most likely not what was meant.

const SEARCH := """#version 450
#include "res://addons/compute_nodes/include/grid.glslinc"
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Agents { vec2 agents[]; };
layout(binding = 1) buffer Got { vec2 got[]; };
void main() { GRID_FOR_NEIGHBORS(vec2(100, 0), n) { got[0] = agents[n.index]; } }"""
const DRAW := """#version 450
#include "res://addons/compute_nodes/include/multimesh.glslinc"
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Places { vec2 places[]; };
layout(binding = 1) readonly buffer Shown { int shown[]; };
void main() { set_instance_2d(gl_GlobalInvocationID.x, places[shown[gl_GlobalInvocationID.x]]); }"""


func mentions(stage, words):
	return Array(stage.get_warnings()).any(func(warning): return words in warning)


func test_a_grid_that_a_later_stage_has_made_stale():
	var pipeline = make_pipeline()
	var agents = make_buffer([Vector2.ZERO, Vector2(100, 0), Vector2(200, 0)], pipeline, "Agents")
	var got = make_buffer(1, pipeline, "Got")
	var grid = make_stage(ComputeGrid, 0, {agents = agents, radius = 5.0}, pipeline)
	var ports = {input = agents, output = agents, flags = make_buffer([0, 1, 1])}
	make_stage(ComputeCompact, 0, ports, pipeline).name = "Bury"
	var kernel = make_stage(ComputeKernel, 0, {shader = ComputeServer.compile(SEARCH)}, pipeline)
	check(mentions(kernel, "Bury reorders Agents") and mentions(pipeline, "Bury reorders Agents"))
	pipeline.move_child(grid, -2)
	check(not mentions(kernel, "reorders") and not mentions(pipeline, "reorders"))
	pipeline.run()
	equal(got.get_data()[0], Vector2(100, 0))
	pipeline.move_child(grid, 0)
	ports.flags.set_data([1, 1, 1])
	expect_error("Bury reorders Agents")
	refused(pipeline.run())
	var follower = make_buffer([Vector2.ZERO, Vector2.ONE, Vector2.UP], pipeline, "Places")
	follower.counter = agents.counter
	grid.agents = follower
	kernel.bind("agents", follower)
	check(mentions(kernel, "Bury reorders Places"))


func test_a_multimesh_between_two_counters():
	var places = make_buffer(PackedVector2Array(range(8).map(func(x): return Vector2(x, 0))))
	var shown = make_buffer(PackedInt32Array(range(8)))
	make_counter(places, 8)
	make_counter(shown, 2)
	var multimesh = MultiMesh.new()
	multimesh.instance_count = 8
	var kernel = make_stage(ComputeKernel, 0, {shader = ComputeServer.compile(DRAW)})
	var ports = {places = places, shown = shown, instances = multimesh}
	for port in ports:
		kernel.bind(port, ports[port])
	check(mentions(kernel, '"places", "shown" have different counters'))
	kernel.size_port = "shown"
	check(not mentions(kernel, "counters"))
