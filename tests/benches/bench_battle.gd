extends "core/core_benchmark.gd"
## What the battle demo takes to write and to run.

const Match := preload("res://cases/agents/battle_match.gd")
const Muster := preload("res://battle/muster.gd")


func bench_battle_plumbing() -> void:
	var game: Node = own(Match.new(2)).game
	var is_compute := func(node): return node.get_class().begins_with("Compute")
	var nodes := game.find_children("*").filter(is_compute).size()
	report("the battle's compute nodes", nodes, "")
	report_ratio("those / 25", nodes / 25.0, "<=", 1)
	var lines := Array(FileAccess.get_file_as_string("res://battle/armies.gd").split("\n", false))
	var code := lines.filter(func(line): return not line.strip_edges().begins_with("#"))
	report("the lines of armies.gd", code.size(), "")
	report_ratio("those / 39", code.size() / 39.0, "<=", 1)


## The main thread's milliseconds for a frame with a step in it. The device's own time is left out.
func battle_frame(played) -> float:
	var spent := time(played.step) + await frame_work()
	for frame in 3:
		spent += await frame_work()
	return spent


func bench_battle_frame() -> void:
	var matches := [add(Match.new(5000)), add(Match.new(50_000))]
	var times := [[], []]
	for played in matches:
		# By then the fronts have met.
		await played.play(330)
		check(played.game.strengths[0] < played.game.population / 2)
	for turn in 45:
		for index in 2:
			times[index].append(await battle_frame(matches[index]))
	report("a frame of 5,000 soldiers", median(times[0]), "ms")
	report_ratio("50,000 / that", median(times[1]) / median(times[0]), "<=", 1.2)


## The median milliseconds of a whole frame that draws nothing but soldiers, and takes no step.
## The first 5,000 stand in view, and the others behind the camera.
func drawn_frame(played, population: int) -> float:
	var soldiers := Muster.draw_up(population)
	for index in population:
		var place := Vector2(index % 70 - 35, floori(index / 70.0) - 50)
		soldiers.position[index] = place if index < 5000 else Vector2(place.x, 150 + index % 40)
	played.armies.prepare(population, played.game.field.heights)
	played.armies.muster(soldiers)
	await frames(8)
	var times := []
	for frame in 15:
		var start := Time.get_ticks_usec()
		await frames(1)
		times.append((Time.get_ticks_usec() - start) / 1000.0)
	return median(times)


func bench_battle_culling() -> void:
	var played = add(Match.new(2))
	var look: Node3D = played.game.get_node("Look")
	look.visible = true
	for part in look.get_children():
		part.visible = part.name in ["Sun", "Near", "Far"]
	played.camera.yaw = 0.0
	played.look_at_place(Vector2.ZERO, 110.0)
	var times := {5000: [], 50_000: []}
	for turn in 3:
		for population in times:
			times[population].append(await drawn_frame(played, population))
	report("a frame that draws 2 soldiers", await drawn_frame(played, 2), "ms")
	report("a frame that draws 5,000", median(times[5000]), "ms")
	var ratio: float = median(times[50_000]) / median(times[5000])
	report_ratio("with 45,000 more off screen / that", ratio, "<=", 1.5)
