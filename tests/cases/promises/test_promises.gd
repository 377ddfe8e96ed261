extends CoreCase
## What has been released keeps working. A line of surface.json changes only where users gain, with
## an upgrade step in CHANGELOG.md. The saved scenes and states never change.

const Surface := preload("surface.gd")
const PROMISED := preload("surface.json")
const SCENE := "res://cases/promises/every_node.tscn"
## The nodes and properties that came after that scene.
const AGENTS_SCENE := "res://cases/promises/agents.tscn"
const WORLD_SCENE := "res://cases/promises/world.tscn"
const ARMY_SCENE := "res://cases/promises/army.tscn"
const TUNING_SCENE := "res://cases/promises/tuning.tscn"


func test_the_public_surface_only_grows():
	var promised = PROMISED.data
	var present = Surface.describe()
	equal(promised.filter(func(line): return line not in present), [], "removed or changed")
	for line in present.filter(func(each): return each not in promised):
		check(false, "add to surface.json: " + JSON.stringify(line))


func test_the_saved_scene_has_every_node():
	var scene = own(load(SCENE).instantiate())
	for later in [AGENTS_SCENE, WORLD_SCENE, ARMY_SCENE]:
		scene.add_child(load(later).instantiate())
	for line in PROMISED.data:
		if line.ends_with(" extends Node"):
			check(scene.find_children("*", line.get_slice(" ", 0), true, false), line)


func test_the_saved_scene_opens_whole():
	var packed: PackedScene = load(SCENE)
	var scene = own(packed.instantiate())
	var state := packed.get_state()
	for index in state.get_node_count():
		var node = scene.get_node(state.get_node_path(index))
		for slot in state.get_node_property_count(index):
			var property = state.get_node_property_name(index, slot)
			var saved = state.get_node_property_value(index, slot)
			var loaded = node.get(property)
			if loaded is Node:
				saved = node.get_node(saved)
			elif property == "stages":
				saved = Array(saved.map(node.get_node), TYPE_OBJECT, "Node", null)
			elif saved is Resource and saved.resource_local_to_scene:
				saved = saved.get_class()
				loaded = loaded.get_class()
			check(loaded == saved, "%s:%s is %s, not %s" % [node.name, property, loaded, saved])
	var effect = scene.get_meta("effect")
	equal(effect.get_shader_parameter("tint"), Color.RED)


func test_the_saved_scene_runs():
	var scene = add(load(SCENE).instantiate())
	scene.get_node("Instances").multimesh.mesh = QuadMesh.new()
	if RenderingServer.get_current_rendering_method() == "gl_compatibility":
		expect_error("ComputeEffect", "use Forward+")
	var all = scene.get_node("All")
	await all.completed
	equal(await contents(all.get_node("Numbers")), uints([3, 3, 3, 0, 0, 0]))
	equal(await contents(all.get_node("Sums")), uints([3, 6, 9, 9, 9, 9]))
	equal(await contents(all.get_node("Most")), uints([9]))
	equal(await contents(all.get_node("Kept")), uints([3, 3, 3]))
	equal(await contents(all.get_node("Neighbors")), PackedInt32Array([4, 4, 4, 4]))
	var sky = await all.get_node("Sky").read().wait_async()
	near(sky.get_pixel(3, 2).r, -all.get_node("Noise").noise.get_noise_2d(7, 6), 0.001)
	equal(scene.get_node("Sprite2D").texture, all.get_node("Sky").get_texture())


func test_the_saved_agents_scene_opens_whole():
	var scene = own(load(AGENTS_SCENE).instantiate())
	var events = scene.get_node("Events")
	var flow = scene.get_node("Flow")
	equal([scene.run_mode, scene.step_rate, scene.max_steps_per_frame], [4, 30.0, 2])
	equal([events.counted, events.clear_on_run, events.auto_drain], [true, true, true])
	equal([flow.bounds, flow.cell_size, flow.collision_mask], [Rect2(0, 0, 64, 32), 4.0, 2])
	equal([flow.priority, flow.every_frame, flow.obstacles], [3, true, ^"../Walls"])
	equal([flow.goals[0], flow.goal_nodes[0]], [Vector2(5, 6), scene.get_node("Player")])
	equal(flow.get_warnings(), PackedStringArray())


func test_the_saved_world_scene_opens_whole_and_runs():
	var scene = add(load(WORLD_SCENE).instantiate())
	var surface = scene.get_node("Surface")
	var mesh = scene.get_node("Mesh")
	equal([surface.level, surface.step, surface.margin, surface.max_triangles], [0.5, 2.0, 1, 900])
	equal(
		[mesh.mode, mesh.aabb, mesh.target],
		[1, AABB(Vector3.ZERO, Vector3.ONE * 9), scene.get_node("Look")]
	)
	equal(
		[scene.get_node("Picture").mipmaps, scene.get_meta("effect").resolution_scale], [true, 0.5]
	)
	scene.get_node("Field").set_data(floats(range(64).map(func(index): return index % 4 - 1)))
	await scene.run().wait_async()
	equal(scene.get_node("Shape").shape.get_faces().size(), 6)
	near(
		await contents(scene.get_node("Vertices")),
		[Vector3(4, 2, 2), Vector3(4, 4, 2), Vector3(4, 2, 4), Vector3(4, 4, 4)]
	)


func test_the_saved_army_scene_opens_whole_and_runs():
	var scene = add(load(ARMY_SCENE).instantiate())
	var foes = scene.get_node("Foes")
	var flow = scene.get_node("Flow")
	equal(
		[foes.filter_field, foes.filter_value, flow.costs, flow.layers], ["team", -2, ^"../Mud", 3]
	)
	equal([scene.get_node("Badges").count, scene.get_node("Roster").agents.name], [5, &"Badges"])
	equal(scene.get_node("Names").id_field, "badge")
	check(await scene.run().wait_async())
	equal(await contents(scene.get_node("Badges")), PackedInt32Array([8, 7]))


func test_the_saved_tuning_scene_opens_whole_and_runs():
	var scene = add(load(TUNING_SCENE).instantiate())
	check(scene.get_node("Add").check_values)
	await scene.run().wait_async()
	equal(await contents(scene.get_node("Totals")), uints([7, 8, 2]))
	var picture = await scene.get_node("Picture").read().wait_async()
	equal([picture.get_size(), picture.get_pixel(1, 0)], [Vector2i(2, 1), Color.BLUE])


func test_the_saved_sky_opens_whole():
	var sky = own(load("res://cases/promises/sky.tscn").instantiate())
	var flat = sky.texture
	equal([flat.size, flat.mipmaps, flat.backend], [Vector2i(16, 8), false, 3])
	equal(flat.get_shader_parameter("clouds").seed, 3)
	check(flat.get("binding/colors") is Curve)
	equal([sky.get_meta("volume").size, sky.get_meta("volume").mipmaps], [Vector3i(4, 5, 6), true])
	await until(sky.get_meta("volume").is_ready)
	equal(sky.get_meta("volume").get_data()[5].get_pixel(0, 0).r, 10.0)
	equal(sky.get_node("Noise").period, Vector3(16, 8, 0))


func test_the_saved_land_opens_whole_and_runs():
	var scene = add(load("res://cases/promises/land.tscn").instantiate())
	var mesh = scene.get_node("Mesh")
	equal([mesh.grid_size, mesh.step, mesh.margin, mesh.skirt], [Vector2i(5, 5), 2.0, 1, 1.0])
	var heights := Image.create_empty(5, 5, false, Image.FORMAT_RF)
	heights.fill(Color(3, 0, 0))
	scene.get_node("Land").write(heights)
	await scene.run().wait_async()
	near(scene.get_node("Look").mesh.get_aabb().size, Vector3(4, 1, 4))
	near(await contents(scene.get_node("Sum")), [75])
