extends ComputeCase
## Follows docs/recipes.md on the flock of the walk-through, with the page's own samples.

const TEMPLATES := "../shaders/templates/"


func configurations():
	return ["forward"]


func runs_in_export():
	return false


func _exit_tree():
	get_tree().paused = false


func checkout_file(path):
	return FileAccess.get_file_as_string(ProjectSettings.globalize_path("res://").path_join(path))


## The first sample in this language under a heading of the page.
func sample(heading, language):
	var section = checkout_file("../docs/recipes.md").get_slice("## %s\n" % heading, 1)
	return section.get_slice("```%s\n" % language, 1).get_slice("```", 0)


## The scene that New Simulation writes, with a script on its root. It is not in the tree yet.
func make_flock(code = "extends Node2D"):
	var lines = Array(checkout_file(TEMPLATES + "flock.tscn").split("\n"))
	var file := FileAccess.open("user://recipes_flock.tscn", FileAccess.WRITE)
	# The template's shader is not imported, so it is compiled below.
	file.store_string("\n".join(lines.filter(func(line): return '"shader"' not in line)))
	file.close()
	var flock = load(file.get_path()).instantiate()
	DirAccess.remove_absolute(file.get_path())
	var fly = flock.get_node("Simulation/Fly")
	fly.shader = ComputeServer.compile(checkout_file(TEMPLATES + "flock.comp"))
	var script := GDScript.new()
	script.source_code = code
	equal(script.reload(), OK)
	flock.set_script(script)
	return own(flock)


func add_attract(flock):
	var code = sample("Add a second kernel", "glsl")
	var properties = {shader = ComputeServer.compile(code)}
	return child(flock.get_node("Simulation"), ComputeKernel.new(), "Attract", properties)


func positions(flock):
	return await flock.get_node("Simulation/Boids").read_field("position").wait_async()


func moves(flock):
	var before = await positions(flock)
	await frames(3)
	return await positions(flock) != before


## Flies for five seconds of game time, and checks that most birds end near the place.
func check_gathers(flock, place):
	var simulation = flock.get_node("Simulation")
	simulation.run_mode = ComputePipeline.RUN_MANUAL
	simulation.set_shader_parameter("delta", 1.0 / 30.0)
	simulation.iterations = 150
	await simulation.run().wait_async()
	var distances = Array(await positions(flock)).map(place.distance_to)
	distances.sort()
	check(distances[512] < 150, "half of the birds are further than %d away" % distances[512])


func test_the_count_alone_makes_a_larger_flock():
	var flock = make_flock()
	flock.get_node("Simulation/Boids").count = 2000
	add_child(flock)
	await flock.get_node("Simulation").completed
	equal(flock.get_node("Darts").multimesh.instance_count, 2000)


func test_a_second_kernel_gathers_the_birds():
	var flock = make_flock()
	add_child(flock)
	var attract = add_attract(flock)
	equal(attract.get_warnings() + attract.get_notes(), PackedStringArray())
	await check_gathers(flock, Vector2(576, 324))


func test_the_birds_follow_the_mouse():
	var flock = make_flock(sample("Follow the mouse", "gdscript"))
	var attract = add_attract(flock)
	add_child(flock)
	# Moving the flock puts the pointer over a known place in it, wherever the pointer is.
	var place := Vector2(800, 400)
	flock.position = flock.get_global_mouse_position() - place
	await frames(2)
	near(attract.get_shader_parameter("target"), place, 0.01)
	await check_gathers(flock, place)


func test_pausing_stops_the_birds():
	var flock = make_flock()
	flock.process_mode = PROCESS_MODE_PAUSABLE
	add_child(flock)
	var simulation = flock.get_node("Simulation")
	await simulation.completed
	get_tree().paused = true
	await frames(1)
	check(not await moves(flock), "the game is paused")
	simulation.process_mode = PROCESS_MODE_ALWAYS
	check(await moves(flock), "behind a pause menu")
	get_tree().paused = false

	simulation.process_mode = PROCESS_MODE_DISABLED
	await frames(1)
	check(not await moves(flock), "the simulation is paused")
	var before = await positions(flock)
	var frame = simulation.clock_frame
	simulation.run()
	check(await positions(flock) != before, "a run moves them")
	equal(simulation.clock_frame, frame + 1)
	simulation.process_mode = PROCESS_MODE_INHERIT
	check(await moves(flock), "it goes on")


func change_level():
	var level := MultiMeshInstance2D.new()
	level.multimesh = MultiMesh.new()
	level.multimesh.mesh = QuadMesh.new()
	var scene := PackedScene.new()
	scene.pack(level)
	level.free()
	get_tree().change_scene_to_packed(scene)
	await until(func(): return get_tree().current_scene != null)
	return get_tree().current_scene


func test_an_autoload_outlives_its_level():
	# An autoload is a child of the root beside the current scene.
	var flock = make_flock()
	get_tree().root.add_child(flock)
	var simulation = flock.get_node("Simulation")
	var level = await change_level()
	await simulation.completed
	simulation.set_shader_parameter("delta", 1e-4)
	var before = await positions(flock)
	var next_level = await change_level()
	check(not is_instance_valid(level), "the first level is freed")
	check(await moves(flock), "the birds fly on")
	var after = await positions(flock)
	var half = Vector2(1152, 648) / 2
	for i in after.size():
		# A bird may have left by one edge and come in by the other.
		after[i] = before[i] + (after[i] - before[i] + half).posmodv(half * 2) - half
	near(after, before, 2.0, "they are the same birds")

	simulation.get_node("Fly").bind("instances", next_level)
	await frames(2)
	expect_error("its resource has been freed")
	await change_level()
	check(not await moves(flock), "its level's node is gone")
	simulation.get_node("Fly").bind("instances", flock.get_node("Darts"))
	check(await moves(flock), "it has another")
	get_tree().unload_current_scene()
