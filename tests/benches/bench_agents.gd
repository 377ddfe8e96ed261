extends "core/core_benchmark.gd"
## What gameplay costs: events, path-finding and saves.

const ADD := preload("res://shaders/add.glsl")
const Match := preload("res://cases/agents/horde_match.gd")
const World := preload("res://cases/agents/world.gd")


func frames_until(job: ComputeJob) -> int:
	var first := Engine.get_process_frames()
	await job.wait_async()
	return Engine.get_process_frames() - first


func bench_draining_a_nearly_empty_queue() -> void:
	var events := buffer_of(100_000)
	events.counted = true
	var agents := buffer_of(3)
	var kernel := kernel_of(preload("res://shaders/emit.glsl"), {agents = agents, events = events})
	var plain := buffer_of(3)
	var adder := kernel_of(ADD, {totals = plain})
	var bytes := []
	var delays := [[], []]
	for turn in 21:
		var before: int = ComputeServer.get_stats().bytes_downloaded
		kernel.dispatch()
		delays[0].append(await frames_until(events.drain()))
		bytes.append(ComputeServer.get_stats().bytes_downloaded - before)
		adder.dispatch()
		delays[1].append(await frames_until(plain.read()))
	report_ratio("bytes read from a queue of 100,000 / 8 KiB", bytes.max() / 8192.0, "<=", 1)
	report_ratio("its frames / a plain read's", median(delays[0]) / median(delays[1]), "<=", 1)


func bench_flow_field() -> void:
	var image := Image.create_empty(512, 512, false, Image.FORMAT_R8)
	var astar := AStarGrid2D.new()
	astar.region = Rect2i(0, 0, 512, 512)
	astar.diagonal_mode = AStarGrid2D.DIAGONAL_MODE_ONLY_IF_NO_OBSTACLES
	astar.update()
	for index in range(1, 32):
		var wall := Rect2i(index * 16, 16 * (index % 2), 2, 496)
		image.fill_rect(wall, Color.RED)
		astar.fill_solid_region(wall)
	var flow: ComputeFlowField = add(ComputeFlowField.new())
	flow.bounds = astar.region
	flow.cell_size = 1.0
	flow.obstacles = ImageTexture.create_from_image(image)
	var goal: Node2D = add(Node2D.new())
	flow.goal_nodes = [goal]
	flow.run().wait()
	var solve := func():
		goal.position.y += 1.0
		check(flow.run().wait())
	var find_path := func():
		check(astar.get_id_path(Vector2i.ZERO, Vector2i(511, 511)).size() > 9000)
	var times := race(9, [solve, find_path])
	report("a 512 x 512 flow field", times[0], "ms")
	report_ratio("that / one AStarGrid2D path", times[0] / times[1], "<=", 3)


func bench_saving_and_loading() -> void:
	var world = add(World.new(0, 100_000)).begin(100_000)
	Engine.max_fps = 60
	world.step_rate = 30.0
	world.process_mode = PROCESS_MODE_INHERIT
	await frames(30)
	var usual := await worst_frame(func(frame): return frame == 30)
	var state := []
	var save_and_load := func(frame):
		if frame == 0:
			world.save_state().completed.connect(state.append)
		if frame == 20:
			equal(world.load_state(state[0]), OK)
		return frame == 40
	var worst := await worst_frame(save_and_load)
	Engine.max_fps = 0
	report("a state of 100,000 agents with history", state[0].data.size() / 1e6, "MB")
	report_ratio("worst frame while saving and loading / without", worst / usual, "<=", 2)


func bench_horde_plumbing() -> void:
	var lines := Array(FileAccess.get_file_as_string("res://horde/swarm.gd").split("\n", false))
	var code := lines.filter(func(line): return not line.strip_edges().begins_with("#"))
	report_ratio("the lines of swarm.gd / 40", code.size() / 40.0, "<=", 1)


## The main thread's milliseconds for a frame with a step in it. The device's own time is left out.
func horde_frame(played) -> float:
	var step := func():
		played.swarm.stepping.emit(played.swarm.clock_frame)
		played.swarm.run()
	var spent := time(step) + await frame_work()
	for frame in 3:
		spent += await frame_work()
	return spent


func bench_horde_frame() -> void:
	var matches := [add(Match.new(10_000)), add(Match.new(100_000))]
	var times := [[], []]
	for played in matches:
		played.game.visible = false
		# Kills cost the game's own script time, and smaller enemies die in larger numbers.
		played.player.is_firing = false
		await played.play(130)
	for turn in 41:
		for index in 2:
			times[index].append(await horde_frame(matches[index]))
	equal(matches[1].game.spawned, 99_999, "all but the place that is kept for a boss")
	report("a frame of 10,000 enemies", median(times[0]), "ms")
	report_ratio("100,000 / that", median(times[1]) / median(times[0]), "<=", 1.2)


func bench_horde_jam() -> void:
	var played = add(Match.new(100_000))
	played.game.visible = false
	played.player.is_firing = false
	await played.play(1500)
	var places = await played.places()
	report_ratio(
		"enemies of 100,000 that are crushed in a jam", played.crushed_share(places), "<=", 0.05
	)
	equal(played.count_in_walls(places), 0)


## The commands that the driver gets for frames of the horde, a letter for each.
func horde_commands(played, is_playing) -> String:
	var path := ProjectSettings.globalize_path("user://commands")
	DirAccess.remove_absolute(path)
	OS.set_environment("TEST_DRIVER_COUNT", path)
	for frame in 60:
		if is_playing:
			played.swarm.stepping.emit(played.swarm.clock_frame)
			played.swarm.run()
		await frames(1)
	OS.unset_environment("TEST_DRIVER_COUNT")
	return FileAccess.get_file_as_string(path)


func bench_horde_barriers() -> void:
	if not OS.has_environment("TEST_DRIVER"):
		skip("it needs the test driver: add --config minimum")
		return
	var played = add(Match.new(10_000))
	await played.play(130)
	var busy := await horde_commands(played, true)
	await frames(8)
	var idle := await horde_commands(played, false)
	for command in [["d", "dispatches"], ["b", "barriers"]]:
		var each := (busy.count(command[0]) - idle.count(command[0])) / 60.0
		report("%s in a frame with a step, less an idle frame's" % command[1], each, "")


func bench_saving_256_mib() -> void:
	var pipeline: ComputePipeline = add(ComputePipeline.new())
	var adder := kernel_of(ADD, {totals = buffer_of(1 << 26, pipeline)})
	Engine.max_fps = 60
	for backend in [ComputeServer.BACKEND_CPU, ComputeServer.BACKEND_FRAME]:
		adder.backend = backend
		await adder.dispatch().wait_async()
		await frames(30)
		var usual := await worst_frame(func(frame): return frame == 30)
		var job := []
		var save := func(frame):
			if frame == 0:
				job.append(pipeline.save_state())
			return job[0].result != null
		var worst := await worst_frame(save)
		check(job[0].result.data.size() > 1 << 28)
		var place = "the CPU" if backend == ComputeServer.BACKEND_CPU else "the main device"
		report_ratio(
			"worst frame while saving 256 MiB from %s / usual" % place, worst / usual, "<=", 2
		)
	Engine.max_fps = 0


func bench_idle_flow_field() -> void:
	var tiles := TileSet.new()
	tiles.add_physics_layer()
	var atlas := TileSetAtlasSource.new()
	atlas.texture = ImageTexture.create_from_image(Image.create(16, 16, false, Image.FORMAT_L8))
	tiles.add_source(atlas)
	atlas.create_tile(Vector2i.ZERO)
	var runs := []
	for side in [1, 400]:
		var layer: TileMapLayer = add(TileMapLayer.new())
		layer.visible = false
		layer.tile_set = tiles
		for index in side * side:
			layer.set_cell(Vector2i(index % side, floori(index / float(side))), 0, Vector2i.ZERO)
		var flow: ComputeFlowField = add(ComputeFlowField.new())
		flow.bounds = Rect2(0, 0, 6400, 6400)
		flow.obstacles = layer
		await flow.run().wait_async()
		runs.append(func(): range(1000).map(func(_turn): flow.run()))
	var times := race(15, runs)
	report("an idle run over one tile", times[0], "us")
	report_ratio("over 160,000 tiles / that", times[1] / times[0], "<=", 2)


func bench_many_buffers() -> void:
	var build := func(count):
		var pipeline: ComputePipeline = add(ComputePipeline.new())
		for index in count:
			var buffer := ComputeBuffer.new()
			buffer.name = "Buffer%d" % index
			pipeline.add_child(buffer)
			buffer.count = 4
		check(pipeline.run().wait())
		pipeline.free()
	var times := race(9, [build.bind(400), build.bind(4000)])
	report_ratio("a pipeline of 4,000 buffers / one of 400", times[1] / times[0], "<=", 12)


func bench_history() -> void:
	var code := """#version 450
		layout(local_size_x = 64) in;
		layout(binding = 0) writeonly buffer Next { vec4 next[]; };
		layout(binding = 1) readonly buffer Last { vec4 last[]; };
		void main() { next[gl_GlobalInvocationID.x] = last[gl_GlobalInvocationID.x] + 1.0; }"""
	var buffers := [buffer_of(1 << 20), buffer_of(1 << 20), buffer_of(1 << 20)]
	buffers[0].history = 1
	var file := ComputeServer.compile(code)
	var rotating := kernel_of(file, {next = buffers[0]})
	rotating.bind("last", buffers[0], 1)
	var by_hand := [1, 2].map(
		func(to): return kernel_of(file, {next = buffers[to], last = buffers[3 - to]})
	)
	var steps := func(kernels):
		for turn in 4:
			kernels[turn % kernels.size()].dispatch().wait()
	var times := race(21, [steps.bind([rotating]), steps.bind(by_hand)])
	report_ratio("a history kernel that writes all / two buffers", times[0] / times[1], "<=", 1.1)
