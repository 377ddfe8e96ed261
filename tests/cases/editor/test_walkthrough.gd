@tool
extends EditorCase
## Follows docs/walkthrough.md, with the shaders that it prints.


func import_shaders():
	var page := ProjectSettings.globalize_path("res://").path_join("../docs/walkthrough.md")
	for block in FileAccess.get_file_as_string(page).split("```glsl\n// ").slice(1):
		write(block.get_slice("\n", 0), "// " + block.get_slice("```", 0))
	await scan()


func add_node(parent, type, node_name, properties = {}):
	var node = ClassDB.instantiate(type)
	node.name = node_name
	parent.add_child(node)
	node.owner = editor.get_edited_scene_root()
	for property in properties:
		node.set(property, properties[property])
	return node


func add_kernel(pipeline, file, properties = {}):
	var code = load("%s/%s.comp" % [SCRATCH, file])
	return add_node(
		pipeline, "ComputeKernel", file.capitalize(), {shader = code}.merged(properties)
	)


func start_scene():
	await import_shaders()
	var root := Node2D.new()
	root.name = "Root"
	return await open(root)


func test_clouds():
	var root = await start_scene()
	var sprite = add_node(root, "Sprite2D", "Sprite")
	var pipeline = add_node(root, "ComputePipeline", "Pipeline")
	await inspect(add_kernel(pipeline, "clouds", {"shader_parameter/sky_color": Color.BLUE}))
	(await control("CreateMissingNodes")).pressed.emit()
	await inspect(pipeline.get_node("Sky"))
	(await control("ShowonNode")).pressed.emit()
	var dialog = get_last_exclusive_window()
	dialog.hide()
	dialog.selected.emit(sprite.get_path())
	await until(func(): return sprite.texture != null)
	equal(
		sprite.texture.resource_path.get_slice("::", 0), root.scene_file_path, "so that it pastes"
	)
	pipeline.run_mode = ComputePipeline.RUN_ONCE
	equal(pipeline.get_warnings(), PackedStringArray())
	editor.save_scene()

	var saved = ResourceLoader.load(root.scene_file_path, "", ResourceLoader.CACHE_MODE_IGNORE)
	root = add(saved.instantiate())
	root.get_node("Pipeline").run_in_editor = true
	await frames(5)
	var image: Image = root.get_node("Sprite").texture.get_image()
	var reds := range(256).map(func(x): return image.get_pixel(x, x).r)
	check(reds.max() - reds.min() > 0.3 and image.get_pixel(9, 9).b == 1.0, str(reds))


func test_flock():
	var root = await start_scene()
	var multimesh := MultiMesh.new()
	multimesh.instance_count = 1024
	multimesh.mesh = QuadMesh.new()
	var shown = add_node(root, "MultiMeshInstance2D", "Shown", {multimesh = multimesh})
	var flock = add_node(root, "ComputePipeline", "Flock")
	add_kernel(flock, "spawn", {only_when_changed = true})
	var bounds := AABB(Vector3.ZERO, Vector3(1152, 648, 0))
	var settings := {position_field = "position", radius = 40.0, bounds = bounds, wrap = true}
	var grid = add_node(flock, "ComputeGrid", "Grid", settings)
	add_kernel(flock, "steer", {"shader_parameter/speed": 120.0})
	var draw = add_kernel(flock, "draw")
	await inspect(flock)
	(await control("CreateMissingNodes")).pressed.emit()
	var boids = flock.get_node("Boids")
	equal(grid.get_warnings(), PackedStringArray(["Agents is not set."]))
	grid.agents = boids
	draw.set("binding/instances", shown)
	equal(flock.get_warnings(), PackedStringArray())
	flock.run_mode = ComputePipeline.RUN_PROCESS
	flock.run_in_editor = true
	await frames(5)
	var before: PackedFloat32Array = multimesh.buffer
	await frames(5)
	check(multimesh.buffer != before, "the instances move")

	var struct_file := SCRATCH + "/boid.glslinc"
	flock.run_in_editor = false
	var boid = boids.get_data()[1000]
	near(boid.velocity.length(), 120, 0.01)
	flock.get_node("Spawn").enabled = false
	var text := FileAccess.get_file_as_string(struct_file)
	write("boid.glslinc", text.replace("vec2 position;", "float age;\nvec2 position;"))
	await until(func(): return boids.get_data()[0].has("age"))
	equal(boids.get_data()[1000], {age = 0.0}.merged(boid))
	await flock.run().wait_async()
