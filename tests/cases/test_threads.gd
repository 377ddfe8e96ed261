extends CoreCase
## What works off the main thread.

const EveryClass := preload("res://support/every_class.gd")


func test_run_and_wait_on_several_workers():
	var file = shader("add")
	var results = [0, 0, 0, 0]
	var work = func(index):
		var totals = [0]
		for step in 20:
			totals = ComputeServer.run(file, {totals = totals, amount = index}).wait().totals
		results[index] = totals[0]
	var threads = range(4).map(func(_index): return Thread.new())
	for index in 4:
		threads[index].start(work.bind(index))
	# Joining blocks the main loop, which these jobs must not need.
	for thread in threads:
		thread.wait_to_finish()
	equal(results, [0, 20, 40, 60])


func test_a_job_from_a_worker_signals_on_the_main_thread(backend):
	var file = shader("double")
	var thread = Thread.new()
	thread.start(func(): return ComputeServer.run(file, {data = [1]}, null, backend))
	var job = thread.wait_to_finish()
	var callers = []
	job.completed.connect(func(_result): callers.append(OS.get_thread_caller_id()))
	await until(func(): return callers == [OS.get_main_thread_id()])
	equal(job.result, {data = floats([2])})


func test_cancel_on_a_worker_wakes_a_waiting_main_thread():
	var job = start_long_job()
	var thread = Thread.new()
	var work = func():
		OS.delay_msec(30)
		job.cancel()
	thread.start(work)
	equal(job.wait(), null)
	equal(job.error, ERR_SKIP)
	thread.wait_to_finish()


func test_wait_async_on_a_worker_is_an_error():
	var job = ComputeServer.run(shader("double"), {data = [1]})
	expect_error("wait_async", "main thread")
	equal(await on_thread(job.wait_async), null)
	equal(job.wait(), {data = floats([2])})


func test_nodes_outside_the_tree_work_on_a_worker():
	var work = func():
		var holder = Node.new()
		var totals = make_buffer([1], holder)
		make_adder(ComputeServer.BACKEND_BACKGROUND, totals, 2, holder).dispatch()
		var data = totals.get_data()
		holder.free()
		return data
	equal(await on_thread(work), uints([3]))


func test_a_kernel_from_a_worker_follows_its_shader_once_in_the_tree():
	var holder = own(Node.new())
	var kernel = await on_thread(func(): return make_kernel("add", 0, {}, holder))
	await frames(2)
	check(not kernel.shader.changed.is_connected(Callable(kernel, "_reload_shader")))
	add(holder)
	check(kernel.shader.changed.is_connected(Callable(kernel, "_reload_shader")))


func test_a_scene_with_every_class_loads_and_instantiates_on_workers():
	var path = "user://every_class.tscn"
	var scene = EveryClass.packed()
	equal(ResourceSaver.save(scene, path), OK)
	var loaded = await load_on_threads(path)
	var top = add(await on_thread(loaded.instantiate))
	check(EveryClass.is_whole(top))
	top.get_node("ComputeKernel").dispatch()
	equal(await contents(top.get_node("ComputeBuffer")), uints([3]))
	DirAccess.remove_absolute(path)


func test_a_view_that_a_worker_asks_for_shows_the_texture():
	var work = func():
		var field = ComputeTexture.new()
		field.format = RenderingDevice.DATA_FORMAT_R8G8B8A8_UNORM
		field.size = Vector3i(5, 3, 1)
		return [field, field.get_texture()]
	var made = await on_thread(work)
	add(made[0])
	equal(made[0].get_texture(), made[1])
	equal(made[1].get_size(), Vector2(5, 3))


func test_a_worker_may_make_and_free_scenes_while_frames_are_drawn():
	if DisplayServer.get_name() == "headless":
		skip("nothing is drawn, and the engine's table of textures is not thread-safe here")
		return
	var scene = EveryClass.packed()
	var work = func():
		var whole = 0
		for _turn in 150:
			var top = scene.instantiate()
			whole += int(EveryClass.is_whole(top))
			top.free()
		return whole
	equal(await on_thread(work), 150)


func test_a_view_may_outlive_the_root_of_its_scene():
	var top = add(EveryClass.packed().instantiate())
	var field = top.get_node("ComputeView2D")
	var view = field.view
	field.owner = null
	field.reparent(self)
	top.free()
	field.size = Vector3i(3, 2, 1)
	await until(func(): return view.get_size() == Vector2(3, 2))
