extends CoreCase
## Saving, loading and duplicating.

const PATH = "user://test_scenes.tscn"


func build(backend):
	var pipeline = make_pipeline(backend)
	var target = make_buffer(3, pipeline, "Target")
	var adder = make_adder(0, target, 4, pipeline)
	var kernel = make_kernel("fibonacci", 0, {next = target}, pipeline)
	target.history = 2
	target.counter = make_buffer(1, pipeline, "Counter")
	kernel.bind("last", target, 1)
	pipeline.bind("earlier", target, 2)
	pipeline.stages = [adder, adder, kernel] as Array[Node]
	adder.set_shader_parameter("amount", null)
	pipeline.set_shader_parameter("amount", 4)
	adder.size = Vector3i(1, 1, 1)
	# Bindings then point forwards, at a node that is made after the kernel.
	pipeline.move_child(target, -1)
	for child in pipeline.get_children():
		child.owner = pipeline
	return pipeline


func save(pipeline):
	var scene = PackedScene.new()
	equal(scene.pack(pipeline), OK)
	equal(ResourceSaver.save(scene, PATH), OK)


func check_copy(copy):
	var target = copy.get_node("Target")
	equal(copy.get_node("Add").get("binding/totals"), target)
	equal(target.counter, copy.get_node("Counter"))
	equal(copy.stages[2], copy.get_node("Fibonacci"))
	target.counter.write([2])
	copy.run()
	equal(target.get_data(), uints([8, 0]))


func test_a_saved_scene_runs_and_holds_no_rid(backend):
	var pipeline = build(backend)
	check_copy(pipeline)
	save(pipeline)
	check("RID" not in FileAccess.get_file_as_string(PATH))
	var scene = ResourceLoader.load(PATH, "", ResourceLoader.CACHE_MODE_IGNORE)
	check_copy(add(scene.instantiate()))
	check_copy(own(scene.instantiate()))


func test_a_duplicate_uses_its_own_nodes(backend):
	var pipeline = build(backend)
	check_copy(add(pipeline.duplicate()))
	check_copy(pipeline)


func test_a_scene_loads_and_instantiates_on_threads(backend):
	save(build(backend))
	var scene = await load_on_threads(PATH)
	check_copy(add(await on_thread(scene.instantiate)))


func test_bindings_are_in_force_before_any_ready():
	var pipeline = make_pipeline()
	var totals = make_buffer(2, pipeline, "Totals")
	var numbers = make_buffer(2, pipeline, "Other")
	make_adder(0, null, 1, pipeline)
	make_kernel("double", 0, {data = numbers}, pipeline)
	for child in pipeline.get_children():
		child.owner = pipeline
	var scene = PackedScene.new()
	scene.pack(pipeline)
	var copy = scene.instantiate()
	var seen = []
	totals = copy.get_node("Totals")
	totals.ready.connect(
		func(): seen.append_array([totals.get_data(), copy.get_node("Other").get_data()])
	)
	add(copy)
	equal(seen, [uints([0, 0]), floats([0, 0])])


func test_only_parameters_that_were_set_are_saved():
	var kernel = make_kernel("parameters")
	kernel.set_shader_parameter("STEPS", 0)
	kernel.set_shader_parameter("rules.scale", 2.5)
	kernel.set_shader_parameter("weights", [1, 2])
	save(kernel)
	equal(FileAccess.get_file_as_string(PATH).count("shader_parameter/"), 3)
	var copy = add(ResourceLoader.load(PATH, "", ResourceLoader.CACHE_MODE_IGNORE).instantiate())
	var seen = make_buffer(12)
	copy.bind("seen", seen)
	copy.dispatch()
	near(seen.get_data(), [0, 1.5, 0, 0, 2, 0, 2.5, 0, 0, 0, 0, 0])
