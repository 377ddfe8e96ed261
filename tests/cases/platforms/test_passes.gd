extends LibraryCase
## On a GPU each dispatch costs microseconds however little it does, so their number is kept down.

const FRAME := ComputeServer.BACKEND_FRAME
const Match := preload("res://cases/agents/horde_match.gd")
const EMITTER := """#version 450
#include "res://addons/compute_nodes/include/append.glslinc"
layout(local_size_x = 64) in;
layout(binding = 0) buffer Agents { vec2 agents[]; };
APPEND_BUFFER(1, uint, events);
void main() {
	uint i = gl_GlobalInvocationID.x;
	agents[i].y += 0.0;
	if (agents[i].x < 0.0) { APPEND(events, i); }
}"""


func timeout_seconds():
	return 240.0


func can_count():
	if OS.get_environment("TEST_TARGET") != "minimum":
		skip("it needs the test driver, and one device is enough")
	return OS.get_environment("TEST_TARGET") == "minimum"


## The difference between two batches leaves out what a batch costs in itself.
func dispatches_of(work):
	var path := ProjectSettings.globalize_path("user://commands")
	var counts := []
	OS.set_environment("TEST_DRIVER_COUNT", path)
	for runs in [1, 1, 3]:
		FileAccess.open(path, FileAccess.WRITE).close()
		check(range(runs).map(func(_run): return work.call())[-1].wait() != null)
		counts.append(FileAccess.get_file_as_string(path).count("d"))
	OS.unset_environment("TEST_DRIVER_COUNT")
	return (counts[2] - counts[1]) / 2


func dispatches_for(count):
	var keys = make_buffer(ints(count))
	var flags = make_buffer(ints(count, 1, 9))
	var agents = make_buffer()
	agents.counted = true
	agents.history = 1
	agents.set_data(PackedVector2Array(range(count).map(func(i): return Vector2(i % 512, i / 512))))
	var events = make_buffer(64)
	events.counted = true
	var bounds := AABB(Vector3.ZERO, Vector3(512, 512, 0))
	var grid = make_stage(ComputeGrid, FRAME, {agents = agents, radius = 2.0, bounds = bounds})
	var pairs = make_buffer(agents.get_data())
	var in_place := {input = agents, flags = flags, output = agents}
	var jobs := {
		sort = make_stage(ComputeSort, FRAME, {keys = keys}).run,
		sort_pairs = make_stage(ComputeSort, FRAME, {keys = keys, values = pairs}).run,
		scan = make_stage(ComputeScan, FRAME, {input = keys, output = make_buffer()}).run,
		compact = make_stage(ComputeCompact, FRAME, in_place).run,
		grid = grid.run,
		nearest = grid.query_nearest.bind(Vector2(9, 1)),
		radius = grid.query_radius.bind(Vector2(9, 1), 3.0),
		events = make_kernel_from(EMITTER, FRAME, {agents = agents, events = events}).run,
	}
	var counts := {}
	for job in jobs:
		counts[job] = dispatches_of(jobs[job])
	return counts


func test_each_job_takes_few_dispatches():
	if can_count():
		var small = dispatches_for(1000)
		var large = dispatches_for(1 << 18)
		equal(small.values(), [1, 1, 1, 1, 1, 2, 2, 2], str(small))
		equal(large.values(), [12, 13, 2, 3, 6, 3, 3, 2], str(large))


func test_an_update_and_an_index_take_few_dispatches():
	if can_count():
		var pipeline = make_pipeline(FRAME)
		var units = child(pipeline, ComputeBuffer.new(), "Units", {counted = true})
		make_inline(pipeline, ["Unit units"], "units[i].hp++;", {}, "struct Unit { int id, hp; };")
		units.count = 100_000
		units.append({id = PackedInt32Array(range(100_000))})
		var index = child(pipeline, ComputeIndex.new(), "Roster", {agents = units, id_field = "id"})
		pipeline.run()
		var update := func():
			units.update("id", range(0, 100_000, 100), {hp = 5})
			return index.run()
		equal([dispatches_of(index.run), dispatches_of(update)], [2, 3])


func test_a_step_of_the_horde_takes_few_dispatches():
	if can_count():
		var played = add(Match.new(100_000))
		played.game.visible = false
		await played.play(10)
		var step := func():
			played.swarm.stepping.emit(played.swarm.clock_frame)
			return played.swarm.run()
		equal(dispatches_of(step), 22, "with one for the new bullets")
