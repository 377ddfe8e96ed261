extends AgentsCase
## Loading is a reset, and then what the state holds, in a scene that may have changed since.


func saved(world):
	return await world.save_state().wait_async()


func ints(values):
	return PackedInt32Array(values)


## A spawn that fills a buffer under the pipeline and one outside it, and then their sum.
func make_spawning(backend, settings, spawn_settings = {}):
	var world = child(self, ComputePipeline.new(), "World", settings.merged({backend = backend}))
	var cells = make_buffer(3, world, "Cells")
	var spawn = make_inline(world, ["int cells", "int shown"], "cells[i] = 1; shown[i] = 6;")
	spawn.bind("shown", make_buffer(3))
	spawn.only_when_changed = spawn_settings.has("only_when_changed")
	child(world, ComputeReduce.new(), "Sum", {input = cells, output = make_buffer()})
	return world


func seen_in(world):
	var outside = [world.get_node("Inline").get("binding/shown"), world.get_node("Sum").output]
	return ([world.get_node("Cells")] + outside).map(func(buffer): return Array(buffer.get_data()))


func test_what_had_run_remakes_only_what_the_state_lacks(backend):
	var once = {run_mode = ComputePipeline.RUN_ONCE}
	var changed = {only_when_changed = true}
	for ways in [[once, {}], [changed, {}], [{}, changed]]:
		var old = make_spawning(backend, ways[0], ways[1])
		await (old.completed if old.run_mode else old.run().completed)
		old.get_node("Cells").write([7, 8, 9])
		var state = await saved(old)
		var world = make_spawning(backend, ways[0], ways[1])
		equal(world.load_state(state), OK)
		await (world.completed if world.run_mode else world.run().completed)
		equal(seen_in(world), [[7, 8, 9], [6, 6, 6], [24]], str(ways))
		world.reset_state()
		await (world.completed if world.run_mode else world.run().completed)
		equal(seen_in(world), [[1, 1, 1], [6, 6, 6], [3]], str(ways))


func test_a_cancelled_first_run_does_not_let_the_next_one_overwrite(backend):
	var world = make_spawning(backend, {}, {only_when_changed = true})
	world.run()
	world.get_node("Cells").write([7, 8, 9])
	world.load_state(await saved(world))
	world.run().cancel()
	world.get_node("Cells").set_data([7, 8, 9])
	world.run()
	equal(seen_in(world)[0], [7, 8, 9])


func test_new_nodes_and_elements_have_their_initial_data_and_capacities_stay():
	var old = make_pipeline()
	child(old, ComputeBuffer.new(), "Stats", {initial_data = ints([1, 2])}).write([5])
	make_counted(4, old, "Units").append([1, 2])
	child(old, ComputeBuffer.new(), "Queue", {initial_data = ints([1, 2, 3])}).set_data([9])
	var world = make_pipeline()
	child(world, ComputeBuffer.new(), "Stats", {initial_data = ints([1, 2, 3])})
	make_counted(8, world, "Units")
	child(world, ComputeBuffer.new(), "Queue", {initial_data = ints([1, 2, 3])})
	child(world, ComputeBuffer.new(), "Added", {initial_data = ints([4])}).write([0])
	equal(world.load_state(await saved(old)), OK)
	var seen := func(): return world.get_children().map(func(it): return [it.count, it.get_data()])
	equal(seen.call(), [[3, ints([5, 2, 3])], [8, ints([1, 2])], [1, ints([9])], [1, ints([4])]])
	world.reset_state()
	equal(seen.call(), [[3, ints([1, 2, 3])], [8, ints([])], [3, ints([1, 2, 3])], [1, ints([4])]])


func test_a_reset_undoes_the_growth_that_a_load_brought():
	var world = make_pipeline()
	var units = make_buffer(null, world, "Units")
	units.append([1, 2, 3])
	world.load_state(await saved(world))
	equal(units.count, 3)
	world.reset_state()
	equal(units.count, 0)


func with_struct(item, rest):
	var world = make_pipeline()
	make_buffer(null, world, "Units")
	var head = "struct Item { %s }; struct Unit { %s };" % [item, rest]
	make_inline(world, ["Unit units"], "units[i].id++;", {}, head)
	return world


func test_fields_are_matched_at_every_depth_and_those_that_are_gone_are_named():
	var old = with_struct("int kind;", "int id; Item bag[2]; int marks[2]; float hp;")
	var unit = {id = 1, bag = [{kind = 3}, {kind = 4}], marks = [5, 6], hp = 80.0}
	old.get_node("Units").set_data([unit])
	var world = with_struct("int wear; int kind;", "int marks[3]; Item bag[3]; int id;")
	expect_warning('"Units: hp"', "no such field")
	equal(world.load_state(await saved(old)), OK)
	var bag = [3, 4, 0].map(func(kind): return {wear = 0, kind = kind})
	equal(world.get_node("Units").get_data(), [{marks = ints([5, 6, 0]), bag = bag, id = 1}])


func test_a_reload_keeps_fields_at_every_depth():
	var world = with_struct("int kind;", "int id; Item bag[2];")
	world.get_node("Units").set_data([{id = 1, bag = [{kind = 3}, {kind = 4}]}])
	var newer = with_struct("int wear; int kind;", "Item bag[2]; int id;").get_node("Inline")
	world.get_node("Inline").shader.set_bytecode(newer.shader.get_spirv())
	await frames(2)
	world.run()
	var bag = [3, 4].map(func(kind): return {wear = 0, kind = kind})
	equal(world.get_node("Units").get_data(), [{bag = bag, id = 2}])


func test_a_state_of_another_scene_is_refused():
	var world = make_pipeline()
	var cells = make_buffer([5, 6], world, "Cells")
	var other = make_pipeline()
	make_buffer([1], other, "Drops")
	expect_error("another scene", '"Drops"')
	equal(world.load_state(await saved(other)), ERR_INVALID_DATA)
	equal(cells.get_data(), ints([5, 6]))


func test_a_load_outlasts_the_engines_news_of_an_initial_noise():
	var worlds = [make_pipeline(), make_pipeline()]
	var image := Image.create(8, 8, false, Image.FORMAT_RGBA8)
	child(worlds[0], ComputeTexture.new(), "Ground").write(image)
	var state = await saved(worlds[0])
	var noise := NoiseTexture2D.new()
	noise.noise = FastNoiseLite.new()
	var ground = child(worlds[1], ComputeTexture.new(), "Ground", {initial_image = noise})
	equal(ground.size, Vector3i(512, 512, 1), "it is there at once")
	worlds[1].load_state(state)
	await noise.changed
	await frames(3)
	equal(ground.size, Vector3i(8, 8, 1))
